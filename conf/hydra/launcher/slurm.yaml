# One Slurm job with one GPU for each job of a sweep. Add hydra.launcher.partition=NAME.
defaults:
  - submitit_slurm

gpus_per_node: 1
cpus_per_task: 4
mem_gb: 32
timeout_min: 720
max_num_timeout: 20  # a job that runs out of time, or is pre-empted, is queued again and resumes
