# The paper's objective alone: train to the end and keep the last weights.
keep_best: false
patience: null
