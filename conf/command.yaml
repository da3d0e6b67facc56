# What all commands share: where runs land, and a log file in place of Hydra's own output.
defaults:
  - _self_

hydra:
  run:
    dir: outputs/${hydra.job.name}-${now:%Y-%m-%d-%H%M%S-%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d-%H%M%S-%f}
  output_subdir: .hydra-next  # becomes .hydra once the folder is known to be this job's
  job_logging:
    handlers:
      file: {encoding: utf-8}
    root:
      handlers: [file]
  help:
    footer: |-
      Settings are key=value. Quote values with special characters: "key='für = alle.csv'".
      hydra.run.dir=DIR chooses the run folder. -m key=a,b,c runs a sweep into multirun/.
      --cfg job prints every setting with its value.
    template: |
      ${hydra.help.header}

      ${hydra.help.footer}
