kind: wandb
offline: true  # false sends the run to your W&B account
project: hbfl
entity: null
name: null  # null: the overrides
group: null  # null: the sweep
