# The paper's objective alone: train to the end and keep the last weights.
keep_best: false
patience: null
averaging: 0
kl: 0
length: 0
degenerate: 0
style: true
