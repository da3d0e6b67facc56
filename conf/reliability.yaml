defaults:
  - command
  - inputs
  - _self_
  - estimator: null  # only so that the data group can set it
  - logger: wandb
  - data: demo

ratings:
  filter: rater

hydra:
  job: {name: reliability}
  help:
    header: |-
      Can I trust these ratings? Agreement, filters, a table of raters and advice, on one page.

        hbfl reliability ratings.path=ratings.csv
        hbfl reliability ratings.cardinal=stars.xlsx ratings.pairwise=pairs.json
        hbfl reliability                             the demo: simulated raters

      A file has one row per judgement: rater, item (or the texts), and rating or preference.
      Spreadsheets, folders, and exports of Label Studio, Argilla, Appraise and Pearmut work too,
      as does MQM. Where a file is not understood, the error ends with the settings that read it.
      With known systems, it also says which one the raters prefer.

      ratings.columns.rater=NAME    other column names; likewise item, rating, source, ...
      ratings.raters=[A,B]          the columns of a sheet that has one for each rater
      ratings.items=all             a sheet with a row for each rater, as a survey gives
      +ratings.where.COLUMN=VALUE   only these rows: one criterion, one language pair
      ratings.labels.a=[ours]       a file's own answers; likewise b, tie, skip, and scale
      ratings.texts=FILE            the texts, for judgements that have only ids
      ratings.questionnaire=FILE    rater, feedback and a score from 1 (hard) to 10 (easy)
      ratings.level=                interval, ordinal, nominal (any labels), ratio
      ratings.normalize=            true, false: z-scores per rater before filtering
      ratings.filter=               rater, item, none
      ratings.threshold=            0 to 1; by default chosen from the data
      ratings.criterion=            what the rater filter goes by: auto, self, others
      bootstrap=                    resamples per interval
      logger=                       wandb (offline, until logger.offline=false), csv
