#!/usr/bin/env bash
# Usage: four_ranks.sh DIR GPUPROOF [FLAGS]
# Runs `network` as four nodes on this machine's first GPU. NCCL takes processes with different
# NCCL_HOSTIDs for different machines, and here they speak only over the loopback interface.
set -uo pipefail
visible=${CUDA_VISIBLE_DEVICES:-0}
export CUDA_VISIBLE_DEVICES=${visible%%,*}
export NCCL_SOCKET_IFNAME=lo NCCL_NET=Socket NCCL_IB_DISABLE=1 NCCL_NET_PLUGIN=none
export NCCL_RAS_ENABLE=0 NCCL_MNNVL_ENABLE=0
pids=()
for rank in 0 1 2 3; do
  NCCL_HOSTID=gpuproof-$rank "$2" network --rank "$rank" --size 4 --out "$1" "${@:3}" &
  pids+=($!)
done
status=0
for pid in "${pids[@]}"; do wait "$pid" || status=$?; done
exit "$status"
