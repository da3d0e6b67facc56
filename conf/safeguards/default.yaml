keep_best: true  # end with the weights of the best validation BLEU, the starting ones included
patience: 4  # stop after this many validations without a new best
