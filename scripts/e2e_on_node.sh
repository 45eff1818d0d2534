#!/bin/bash
# Runs its arguments, or `make e2e`, on the one node of a throwaway cluster in a private network.
# KUBECONFIG and RAY_IMAGE describe the cluster. A Redis on the node's address serves the fault-tolerance test.
set -euo pipefail

export RAYSYNC_E2E_KUBECONFIG=${KUBECONFIG:?} RAYSYNC_E2E_IMAGE=${RAY_IMAGE:?}
node=$(kubectl get nodes -o 'jsonpath={.items[0].status.addresses[?(@.type=="InternalIP")].address}')
export RAYSYNC_E2E_REDIS=${node:?}:6379

redis-server --bind "$node" --protected-mode no --save '' --loglevel warning &
trap 'kill $!' EXIT

(($#)) || set -- make e2e
"$@"
