# @package _global_
# The paper's Tables 1, 3 and 4 and Figure 1, from both types of ratings.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      +experiment: reliability,opl,rl_cardinal,rl_cardinal_filtered,rl_pairwise,estimator_pairwise_filtered
