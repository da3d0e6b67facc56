# metrics.csv and tables/ in the run folder.
kind: csv
