# Down to 0 over the run.
_target_: hbfl.training.optimization.linear_decay
