# The estimator fitted to the ratings; for OPL, the ratings themselves.
shuffle: false
