hydra:
  run:
    dir: reliability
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
    header: "Can I trust these ratings? Agreement, filters, a table of raters and\
      \ advice, on one page.\n\n  hbfl reliability ratings.path=ratings.csv\n  hbfl\
      \ reliability ratings.cardinal=stars.xlsx ratings.pairwise=pairs.json\n  hbfl\
      \ reliability                             the demo: simulated raters\n\nA file\
      \ has one row per judgement: rater, item (or the texts), and rating or preference.\n\
      Spreadsheets, folders, and exports of Label Studio, Argilla and Appraise work\
      \ too.\n\nratings.columns.rater=NAME    other column names; likewise item, rating,\
      \ source, ...\nratings.texts=FILE            the texts, for judgements that\
      \ have only ids\nratings.questionnaire=FILE    rater, feedback and a score from\
      \ 1 (hard) to 10 (easy)\nratings.level=                interval, ordinal, nominal\
      \ (any labels), ratio\nratings.normalize=            true, false: z-scores per\
      \ rater before filtering\nratings.filter=               rater, item, none\n\
      ratings.threshold=            0 to 1; by default chosen from the data\nratings.criterion=\
      \            what the rater filter goes by: auto, self, others\nbootstrap= \
      \                   resamples per interval\nlogger=                       wandb\
      \ (offline, until logger.offline=false), csv"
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
    - hydra.run.dir=reliability
    - hydra.mode=RUN
    task:
    - ratings.path=ratings.csv
    - logger=csv
    - bootstrap=0
    - cache_dir=cache
  job:
    name: reliability
    chdir: null
    override_dirname: bootstrap=0,cache_dir=cache,logger=csv,ratings.path=ratings.csv
    id: ???
    num: ???
    config_name: reliability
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
    output_dir: reliability
    choices:
      data: demo
      logger: csv
      estimator: null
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
