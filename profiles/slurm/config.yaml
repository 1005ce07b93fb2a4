# `cvm study --profile slurm` submits each run as one Slurm job, with these resources.
# Any option of snakemake-executor-plugin-slurm can go here.
executor: slurm
default-resources:
  runtime: 240 # minutes
  mem_mb: 4000
  # slurm_partition: gpu
  # slurm_account: my-lab
  # gpu: 1

# Unlike sacct, this also works where Slurm keeps no accounts.
slurm-status-command: squeue
# From this file's folder.
slurm-logdir: ../../runs/slurm
# How long a network file system may take to show a finished job's files, in seconds.
latency-wait: 60
