# Only metrics.csv and tables/, which every run folder has.
kind: csv
