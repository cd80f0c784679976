#!/bin/bash
# Open MPI. Run with version 4, on one machine, on the CPU.
#   openmpi.sh ENV -n 16 --hostfile hosts
# Options after the environment go to mpirun. Start it in a shared folder, on the host of rank 0.
exec mpirun -x JAX_COORDINATOR_ADDRESS="${JAX_COORDINATOR_ADDRESS:-$(hostname)}" "${@:2}" \
    "$(command -v jaxlock)" smoke --distributed --require-device --python "$1"
