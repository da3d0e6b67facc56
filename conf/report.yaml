defaults:
  - command
  - _self_
  - logger: wandb

runs: null

hydra:
  job: {name: report}
  help:
    header: |-
      Turn a run or a sweep into one page, with Markdown and LaTeX tables.

        hbfl report runs=multirun/2027-01-02-120000-000000

      It reads every run under the folder. Runs that differ only in their seed share a row.

      logger=    wandb (offline, until logger.offline=false), csv
