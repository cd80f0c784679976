#!/bin/bash
# Slurm with pyxis and enroot. Never run.
#   sbatch --nodes=2 --ntasks-per-node=8 --gpus-per-node=8 slurm-pyxis.sbatch IMAGE
# Submit it from a shared folder.
#SBATCH --job-name=jaxlock-smoke
#SBATCH --time=10
# enroot passes the driver in only when this is set. Slurm still limits the job to its own GPUs.
export NVIDIA_VISIBLE_DEVICES=all
exec srun --container-image="$1" --container-mounts="$PWD:/shared" \
    jaxlock smoke --distributed --require-device --shared-dir /shared
