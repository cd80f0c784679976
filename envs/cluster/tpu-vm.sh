#!/bin/bash
# Every worker of a TPU VM slice, each with jaxlock on its PATH. Never run.
#   gcloud compute tpus tpu-vm scp tpu-vm.sh NAME: --worker=all
#   gcloud compute tpus tpu-vm ssh NAME --worker=all --command='bash tpu-vm.sh WORKERS SHARED_DIR'
# Workers are named ...-w-0, ...-w-1 and so on. The last argument is a mount that they all have.
set -e
host=$(hostname -s)
jaxlock install ~/jax --target tpu
exec jaxlock smoke --distributed --require-device --python ~/jax --peer-timeout 600 \
    --coordinator "${host%-w-*}-w-0" --rank "${host##*-w-}" --tasks "$1" --shared-dir "$2"
