#!/bin/bash
# Slurm, with the image converted to Apptainer. Run with the CPU image, on one machine.
#   sbatch --nodes=2 --ntasks-per-node=8 --gpus-per-node=8 slurm-apptainer.sbatch jaxlock.sif --nv
# Options after the image go to Apptainer. Submit it from a shared folder.
#SBATCH --job-name=jaxlock-smoke
#SBATCH --time=10
exec srun apptainer exec "${@:2}" "$1" jaxlock smoke --distributed --require-device
