# @package _global_
# The paper's Table 4, and the recommended recipe.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      +experiment: opl,rl_cardinal,rl_cardinal_filtered,rl_pairwise,recommended
