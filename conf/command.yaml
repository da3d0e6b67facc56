# What all commands share. Hydra writes nothing itself: a job first checks that the folder is free.
defaults:
  - _self_
  - override /hydra/job_logging: none

hydra:
  run:
    dir: outputs/${hydra.job.name}-${now:%Y-%m-%d-%H%M%S-%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d-%H%M%S-%f}
  output_subdir: null
  callbacks:
    sweep: {_target_: hbfl.cli.command.Sweep}
  help:
    footer: |-
      Settings are key=value, and lists are key=[a,b].
      hydra.run.dir=DIR chooses the run folder. -m key=a,b,c runs a sweep into multirun/.
      --cfg job prints every setting with its value.
    template: |
      ${hydra.help.header}

      ${hydra.help.footer}
