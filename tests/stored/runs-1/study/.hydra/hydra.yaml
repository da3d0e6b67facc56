hydra:
  run:
    dir: study
  sweep:
    dir: multirun/${now:%Y-%m-%d-%H%M%S-%f}
    subdir: ${hydra.job.num}
  launcher:
    _target_: hydra._internal.core_plugins.basic_launcher.BasicLauncher
  sweeper:
    _target_: hydra._internal.core_plugins.basic_sweeper.BasicSweeper
    max_batch_size: null
    params: null
  help:
    app_name: ${hydra.job.name}
    header: "Choose translations worth rating, and write a workbook and Label Studio\
      \ tasks for each rater.\n\n  hbfl study sources=text.de translations=[old.en,new.en]\
      \ feedback=cardinal raters=3 items=400\n  hbfl study sources=text.de policies=[RUN/policy.ckpt]\
      \ feedback=pairwise\n\ntranslations=[A,B]   files with one line for each source\n\
      policies=[A,B]       checkpoints, hub names or folders, to translate with; a\
      \ lone one is set\n                     against its own samples, drawn at temperature=\n\
      references=FILE      to choose pairs of unlike quality; raters never see them\n\
      feedback=            cardinal (from 1 to 5) or pairwise (a, b or tie)\nraters=\
      \              how many, or their names: raters=[ana,ben]\nitems=          \
      \     translations to rate, or pairs to compare\nrepeats=             the share\
      \ of items that a rater meets twice\noverlap=             raters per item; by\
      \ default all\ndata.source_lang=, data.target_lang=    for the prompt or tags\
      \ of a Hugging Face model"
    footer: 'Settings are key=value. Quote values with special characters: "key=''für
      = alle.csv''".

      hydra.run.dir=DIR chooses the run folder. -m key=a,b,c runs a sweep into multirun/.

      --cfg job prints every setting with its value.'
    template: '${hydra.help.header}


      ${hydra.help.footer}

      '
  hydra_help:
    template: 'Hydra (${hydra.runtime.version})

      See https://hydra.cc for more info.


      == Flags ==

      $FLAGS_HELP


      == Configuration groups ==

      Compose your configuration from those groups (For example, append hydra/job_logging=disabled
      to command line)


      $HYDRA_CONFIG_GROUPS


      Use ''--cfg hydra'' to Show the Hydra config.

      '
    hydra_help: ???
  hydra_logging:
    version: 1
    formatters:
      simple:
        format: '[%(asctime)s][HYDRA] %(message)s'
    handlers:
      console:
        class: logging.StreamHandler
        formatter: simple
        stream: ext://sys.stdout
    root:
      level: INFO
      handlers:
      - console
    loggers:
      logging_example:
        level: DEBUG
    disable_existing_loggers: false
  job_logging:
    version: 1
    formatters:
      simple:
        format: '[%(asctime)s][%(name)s][%(levelname)s] - %(message)s'
    handlers:
      console:
        class: logging.StreamHandler
        formatter: simple
        stream: ext://sys.stdout
      file:
        class: logging.FileHandler
        formatter: simple
        filename: ${hydra.runtime.output_dir}/${hydra.job.name}.log
        encoding: utf-8
    root:
      level: INFO
      handlers:
      - file
    disable_existing_loggers: false
  env: {}
  mode: RUN
  searchpath: []
  callbacks: {}
  output_subdir: .hydra-next
  overrides:
    hydra:
    - hydra.run.dir=study
    - hydra.mode=RUN
    task:
    - sources=test.de
    - translations=[test.en,other.en]
    - raters=2
    - items=8
  job:
    name: study
    chdir: null
    override_dirname: items=8,raters=2,sources=test.de,translations=[test.en,other.en]
    id: ???
    num: ???
    config_name: study
    env_set: {}
    env_copy: []
    config:
      override_dirname:
        kv_sep: '='
        item_sep: ','
        exclude_keys: []
  runtime:
    version: 1.3.8
    version_base: '1.3'
    cwd: .
    config_sources:
    - path: hydra.conf
      schema: pkg
      provider: hydra
    - path: conf
      schema: file
      provider: main
    - path: ''
      schema: structured
      provider: schema
    output_dir: study
    choices:
      hydra/env: default
      hydra/callbacks: null
      hydra/job_logging: default
      hydra/hydra_logging: default
      hydra/hydra_help: default
      hydra/help: default
      hydra/sweeper: basic
      hydra/launcher: basic
      hydra/output: default
  verbose: false
