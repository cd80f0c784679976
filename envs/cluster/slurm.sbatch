#!/bin/bash
# Slurm, with an environment on a shared file system. Run on two CPU nodes simulated on one machine.
#   sbatch --nodes=2 --ntasks-per-node=8 --gpus-per-node=8 slurm.sbatch ENV
# Submit it from a shared folder: the test's checkpoint goes there.
#SBATCH --job-name=jaxlock-smoke
#SBATCH --time=10
exec srun jaxlock smoke --distributed --require-device --python "$1"
