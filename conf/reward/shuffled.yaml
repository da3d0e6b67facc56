# Control: the usual rewards, permuted over the whole batch (for OPL, the whole log).
shuffle: true
