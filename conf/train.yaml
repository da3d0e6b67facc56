defaults:
  - command
  - decoding
  - inputs
  - metrics
  - _self_
  - optimizer@pretrain.optimizer: adam_pretraining
  - optimizer@estimator.optimizer: adam
  - optimizer@imitation.optimizer: adafactor
  - optimizer@learner.optimizer: adam_small_eps
  - optimizer: null  # for the last stage, in place of its own
  - schedule: null  # likewise; for another stage, +schedule@imitation.schedule=linear
  - policy: gru
  - learner: mrt  # after the policy, so that it can set its own rate and length
  - estimator: bilstm_cnn
  - reward: estimator
  - safeguards: default
  - logger: wandb
  - data: demo  # last, because it chooses other groups' defaults

stage: adapt  # the last stage: reliability, pretrain, estimator, baseline or adapt
dry_run: false  # only check the inputs, and list the stages, the downloads and a rough time
rerank: true  # also test the beam's outputs reranked by the estimator, and by its control

policy:
  name: null  # policy=hf: a hub name or a folder
  lora: null  # policy=hf: train only adapters of this rank; auto: 16 above 0.8 billion weights
  micro_batch_tokens: null  # activation checkpointing: tokens whose activations are held at a time
  lr: {on_policy: null, off_policy: null}  # the rates that suit it, for learners to choose from

pretrain:
  batch_tokens: 2000  # per step, padding included
  batch_size: null  # and at most so many pairs
  max_tokens: 100  # longer pairs are left out
  trainer: {max_epochs: 4, gradient_clip_val: 1.0}

estimator:
  name: null  # estimator=encoder: a hub name or a folder, or a list of them
  checkpoint: null  # use this estimator.ckpt, and fit none
  held_out: 0.2  # the share of sources for testing; half as many again choose the checkpoint
  items: null  # learn from only this many rated translations or pairs
  auxiliary:  # the policy's beam hypotheses on data.pretrain.train, rated by sentence BLEU
    rate: 0.0  # their share of each batch
    sources: 2000
    hypotheses: 5  # per source
  damage:  # synthetic cases of each kind to train against
    rated: 0  # made from rated translations
    samples: 0  # made from the policy's samples on data.adapt.train, in runs that adapt one
    temperature: 0.5  # of those samples; not the learner's, so that a sweep shares one estimator
    per_item: 0.5  # cases per rated item in a batch
    margin: 0.3  # of the hinge loss, in standard deviations of the ratings
    weight: 1.5  # of that loss
    min_items: 3500  # with few ratings the prior is strong, so it weighs at least as so many items
  logits_per_unit: 5.0  # the Bradley-Terry margin that one standard deviation of ratings is worth
  other_domain: 0.75  # rated sources told from yours this often are of another domain
  audit_cases: 60  # of each kind of damage, in the test
  cross_validate_below: 300  # estimator=encoder: with fewer test items, all are tested in turn
  control: true  # fit it to permuted ratings too
  decay: false  # whether the default schedule is linear
  tuning: {steps: 0, lr: 1e-5, batch_size: 16}  # after the head, train the encoders too

imitation:  # before the learner, train on each source's best-rated translation
  enabled: false
  lr: 1e-3  # a share of each weight matrix's scale
  batch_size: 20
  max_tokens: 64  # longer sources are left out
  averaging: 0.95  # the decay of the weights' EMA
  slowdown: 2  # if it helps, learner.lr is divided by this: a better policy has more to lose
  trainer: {max_steps: 150, max_epochs: 2, val_check_interval: 75, log_every_n_steps: 5}

learner:
  lr: ${policy.lr.on_policy}
  learns_from: samples  # or a beam's n_best, or the given ratings, preferences or references
  temperature: 0.5  # tau
  k: 5  # samples per source
  min_k: 1  # the least that the objective can learn from
  baseline: true  # subtract the running mean of the rewards
  max_tokens: 64  # longer sources are left out of training
  trainer: {gradient_clip_val: 1.0, log_every_n_steps: 1}

reward:
  _target_: null  # null: the estimator, or for OPL the ratings
  shuffle: false

safeguards:
  length_control:  # of safeguards.length
    max_ratio: 1.5  # times the expected length; what goes beyond earns no length credit
    momentum: 0.8  # of the mean length error, per step
    gain: 0.7  # how much of a validation's length error moves the target
    leeway: 0.15  # how far the target may move
  # Without validation references, a policy counts only while it stays this near the start's output.
  min_chrf: 50
  max_length_change: 0.15

# Lightning's options for the last stage. null: the stage's own. Add others with +trainer.NAME=.
trainer:
  max_steps: null
  max_epochs: null
  max_time: null
  val_check_interval: null
  accumulate_grad_batches: null
  gradient_clip_val: null
  log_every_n_steps: null
  precision: null  # also auto: bf16-mixed where the hardware has it
  accelerator: null  # this and the next two hold for all stages
  devices: null
  num_nodes: null  # under torchrun or Slurm

hydra:
  job: {name: train}
  help:
    header: |-
      Fit a reward estimator to ratings, adapt a translation model with it, and test the result.

        hbfl train +experiment=rl_pairwise           the demo: simulated data, no network
        hbfl train +experiment=recommended data=custom ratings.path=ratings.csv \
            policy=hf policy.name=google/flan-t5-small data.source_lang=de data.target_lang=en \
            data.adapt.train=text/train data.adapt.valid=text/dev data.adapt.test=text/test

      +experiment=   recommended                 the recipe that measures best, on all your ratings
                     rl_cardinal, rl_pairwise    the paper's: learn from an estimator's rewards
                     opl                         the paper's: learn from the rated translations
                     estimator_cardinal, estimator_pairwise, pretrain, baseline    one stage
                     rl_cardinal_filtered, estimator_pairwise_filtered, ...    careless raters out
      +sweep=        paper, table3, table4, controls, seeds, temperature, k, cleaning,
                     learning_curve; each ends with a report
      ratings.*      path, normalize, filter (none, rater, item), threshold, higher_is_better
      data=          demo, wmt_ted (with data.root=DIR, or downloaded), custom
      policy=        gru, gru_paper, hf (with policy.name=); or policy.checkpoint=FILE;
                     encoder-decoder or decoder-only; policy.lora=RANK trains only adapters
      estimator=     bilstm_cnn, encoder (with estimator.name=); or estimator.checkpoint=FILE
      imitation.*    enabled=true: first train on the best-rated translations, as recommended does
      learner=       mrt, rloo, grpo, reinforce, best_of_k, cpo, opl, dpo, supervised;
                     learner.temperature=, learner.k=, learner.lr=
      optimizer=     adam, adamw, adafactor; schedule= constant, linear; for the last stage
      reward=        estimator; the controls constant and shuffled; the ceilings sbleu and chrf
      ratings.permute=true   the control that shows how much of a gain the ratings cause
      dry_run=true   check the inputs, and list the stages, the downloads and a rough time
      safeguards=    default (penalties, weight averaging, early stopping), none
      metrics=       [meteor,beer], beside BLEU, chrF and TER
      logger=        wandb (offline, until logger.offline=false), csv
      trainer.*      Lightning's options for the last stage, such as trainer.max_steps=100;
                     trainer.devices=2 for DDP
      hydra/launcher=   joblib or slurm, to run a sweep's jobs in parallel

      After an interruption, the same command with the same hydra.run.dir carries on.
