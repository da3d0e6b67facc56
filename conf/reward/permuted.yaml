# @package _global_
# Control: ratings.permute=true, as a choice that a sweep over rewards can name.
ratings: {permute: true}
