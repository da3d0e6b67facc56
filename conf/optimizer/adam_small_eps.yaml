# MRT's alpha makes gradients about 1,000 times smaller, so Adam's epsilon shrinks with them.
_target_: torch.optim.Adam
eps: 1e-11
