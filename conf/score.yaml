defaults:
  - command
  - accelerator
  - tables
  - _self_

estimator:
  checkpoint: null
input: null
output: null
column: reward

hydra:
  job: {name: score}
  help:
    header: |-
      Add an estimator's reward to a table of translations.

        hbfl score estimator.checkpoint=RUN/estimator.ckpt input=table.csv output=scored.csv

      A table with the columns source and translation gains the column reward. One with source,
      translation_a and translation_b gains reward_a and reward_b. Rows and sides stay as given.

      column=NAME                   another name than reward, for a table that has one already
      ratings.columns.source=NAME   other column names; likewise for the translations
      ratings.texts=FILE            the texts, for a table that has only ids
      accelerator=                  auto, cpu or gpu
