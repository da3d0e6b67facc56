# Steps relative to each weight matrix's scale, which varies 300-fold within T5 alone.
_target_: torch.optim.Adafactor
eps: [null, 0.05]  # the second is the least scale, for weights that start at 0
