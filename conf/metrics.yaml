metrics: []  # beside bleu, chrf and ter: meteor, beer, or a scorer of your own as MODULE.NAME
beer:
  model: null  # the folder of a BEER 2.0 model; null: beer/ under data.root, else a download
