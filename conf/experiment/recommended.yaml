# @package _global_
# The recipe that measures best, on all the ratings there are.
defaults:
  - override /learner: rloo

ratings: {feedback: all}
imitation: {enabled: true}
