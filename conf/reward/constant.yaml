# Control: a reward of 1. It moves the policy only with learner=reinforce learner.baseline=false.
_target_: hbfl.rewards.controls.constant
