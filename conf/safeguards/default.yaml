keep_best: true  # end with the weights that validate best, the starting ones included
patience: 4  # stop after this many validations without a new best
averaging: 0.95  # validate and keep a moving average of the weights, with this decay per step
# Penalties on samples, in standard deviations of the reward among a source's samples.
kl: 0  # per nat that a sample has gained over the starting policy
length: 60  # holds the mean length to that of the validation references
degenerate: 2  # for an unfinished sample, and per share of repeated word pairs
style: auto  # whether estimator=encoder rewards style too; auto: if the rated text is of your domain
