defaults:
  - command
  - cache_dir
  - _self_

prune: null

hydra:
  job: {name: cache}
  help:
    header: |-
      List the cached stages, or delete those that no run has used for a while.

        hbfl cache
        hbfl cache prune=30

      prune=DAYS       delete what has been unused for so many days; 0 deletes everything
      cache_dir=DIR    by default HBFL_CACHE, else ~/.cache/hbfl

      Downloads stay, and so does a stage that a job is computing.
