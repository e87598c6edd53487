#!/usr/bin/env bash
#SBATCH --job-name=gpuproof-network
#SBATCH --exclusive
#SBATCH --ntasks-per-node=1
#SBATCH --no-kill
#SBATCH --time=30
#SBATCH --output=gpuproof-network-%j.log
#
# Usage: sbatch --nodes=N --gpus-per-node=G network.sbatch DIR [OPTIONS]
# Runs `gpuproof network` on all the nodes of the job. The verdict is in the job's log. The records
# and network.html go to DIR/JOB_ID, which all nodes must share. The job's exit code is gpuproof's.
# GPUPROOF names the executable, if it is not on the PATH.
set -euo pipefail
gpuproof=${GPUPROOF:-gpuproof}
records=${1:?name a shared directory for the records}/$SLURM_JOB_ID
mkdir -p "$records"

# A node that fails or dies must not end the others, which are to name it.
# The label ties each record to Slurm's name for the node, which need not be its host name.
# shellcheck disable=SC2016
exec srun --kill-on-bad-exit=0 --wait=0 --no-kill \
  sh -c 'exec "$@" --label "$SLURMD_NODENAME"' sh \
  "$gpuproof" network "${@:2}" --out "$records/" --report "$records/network.html"
