# The settings that say what to read.
defaults:
  - cache_dir
  - languages
  - seed
  - tables
  - _self_

bootstrap: 1000  # resamples per interval of agreement; 0 for no intervals
# Checks that are wrong about your files: scale, copies, ids, criteria, direction, language, learnable.
skip_checks: []

data:
  root: null  # data=wmt_ted: the folder of corpora; without one they are downloaded
  # Path prefixes, or lists of them, completed by the language codes. null: the data's own.
  pretrain: {train: null, valid: null}
  adapt: {train: null, valid: null, test: null}  # adapt.train needs no references
  exclude_test: true  # keep the sources of adapt.test out of all training and validation
  batch_size: 20  # sources per learner step

ratings:
  path: null  # ratings of either type: a file, a folder or a list; null: the data's own
  cardinal: null  # or one file per type, so that a sweep can use both
  pairwise: null
  raters: null  # the columns of a sheet that has one for each rater; null: recognised
  items: null  # likewise for a sheet with a row for each rater; all: those that hold answers
  where: {}  # +ratings.where.COLUMN=VALUE keeps only these rows
  labels: {a: [], b: [], tie: [], skip: [], scale: []}  # a file's own answers; scale: worst first
  mqm: {critical: 5, major: 5, minor: 1, minor_punctuation: 0.1, non_translation: 25}  # per error
  feedback: null  # the type to use: cardinal, pairwise or all; null: what you gave, else cardinal
  higher_is_better: true  # false for error counts and ranks
  level: interval  # of the scale, for alpha: nominal (any labels), ordinal, interval or ratio
  permute: false  # the control for training: deal the ratings out anew over the items
  normalize: true  # z-score cardinal ratings per rater
  filter: none  # none, rater or item
  threshold: null  # from 0 to 1; null: chosen from the data
  criterion: auto  # of the rater filter: self (the paper's), others, or auto
  questionnaire: null  # rater, feedback and a score from 1 (hard) to 10 (easy)
