hydra:
  run:
    dir: finished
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
    header: "Fit a reward estimator to ratings, adapt a translation model with it,\
      \ and test the result.\n\n  hbfl train +experiment=rl_pairwise           the\
      \ demo: simulated data, no network\n  hbfl train +experiment=recommended data=custom\
      \ ratings.path=ratings.csv \\\n      policy=hf policy.name=google/flan-t5-small\
      \ data.source_lang=de data.target_lang=en \\\n      data.adapt.train=text/train\
      \ data.adapt.valid=text/dev data.adapt.test=text/test\n\n+experiment=   recommended\
      \                 the recipe that measures best, on all your ratings\n     \
      \          rl_cardinal, rl_pairwise    the paper's: learn from an estimator's\
      \ rewards\n               opl                         the paper's: learn from\
      \ the rated translations\n               estimator_cardinal, estimator_pairwise,\
      \ pretrain, baseline    one stage\n               rl_cardinal_filtered, estimator_pairwise_filtered,\
      \ ...    careless raters out\n+sweep=        paper, table3, table4, controls,\
      \ seeds, temperature, k, cleaning,\n               learning_curve; each ends\
      \ with a report\nratings.*      path, normalize, filter (none, rater, item),\
      \ threshold, higher_is_better\ndata=          demo, wmt_ted (with data.root=DIR,\
      \ or downloaded), custom\npolicy=        gru, gru_paper, hf (with policy.name=);\
      \ or policy.checkpoint=FILE;\n               policy.lora=RANK for large models\n\
      estimator=     bilstm_cnn, encoder (with estimator.name=); or estimator.checkpoint=FILE\n\
      imitation.*    enabled=true: first train on the best-rated translations, as\
      \ recommended does\nlearner=       mrt, rloo, reinforce, best_of_k, opl, dpo,\
      \ supervised;\n               learner.temperature=, learner.k=, learner.lr=\n\
      reward=        estimator; the controls constant and shuffled; the ceilings sbleu\
      \ and chrf\nsafeguards=    default (penalties, weight averaging, early stopping),\
      \ none\nmetrics=       [meteor,beer], beside BLEU, chrF and TER\nlogger=   \
      \     wandb (offline, until logger.offline=false), csv\ntrainer.*      Lightning's\
      \ options for the last stage, such as trainer.max_steps=100;\n             \
      \  trainer.devices=2 for DDP\nhydra/launcher=   joblib or slurm, to run a sweep's\
      \ jobs in parallel\n\nAfter an interruption, the same command with the same\
      \ hydra.run.dir carries on."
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
  callbacks:
    sweep:
      _target_: hbfl.pipeline.command.Sweep
  output_subdir: .hydra-next
  overrides:
    hydra:
    - hydra.run.dir=finished
    - hydra.mode=RUN
    task:
    - data=custom
    - ratings.path=ratings.csv
    - data.adapt.train=train
    - data.adapt.valid=dev
    - data.adapt.test=test
    - policy=hf
    - policy.checkpoint=marian.ckpt
    - estimator=bilstm_cnn
    - estimator.model.vocabulary=330
    - estimator.model.hidden=2
    - estimator.model.filters=1
    - estimator.trainer.max_epochs=1
    - learner.max_tokens=99
    - learner.k=2
    - data.batch_size=2
    - policy.max_length_ratio=0.2
    - trainer.precision=32
    - trainer.val_check_interval=5
    - logger=csv
    - cache_dir=cache
    - trainer.max_steps=2
  job:
    name: train
    chdir: null
    override_dirname: cache_dir=cache,data.adapt.test=test,data.adapt.train=train,data.adapt.valid=dev,data.batch_size=2,data=custom,estimator.model.filters=1,estimator.model.hidden=2,estimator.model.vocabulary=330,estimator.trainer.max_epochs=1,estimator=bilstm_cnn,learner.k=2,learner.max_tokens=99,logger=csv,policy.checkpoint=marian.ckpt,policy.max_length_ratio=0.2,policy=hf,ratings.path=ratings.csv,trainer.max_steps=2,trainer.precision=32,trainer.val_check_interval=5
    id: ???
    num: ???
    config_name: train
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
    output_dir: finished
    choices:
      data: custom
      logger: csv
      safeguards: default
      reward: estimator
      estimator: bilstm_cnn
      policy: hf
      learner: mrt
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
