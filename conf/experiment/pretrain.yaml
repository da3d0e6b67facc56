# @package _global_
# Supervised training of the policy.
stage: pretrain
