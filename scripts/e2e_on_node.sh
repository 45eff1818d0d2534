#!/bin/bash
# Runs its arguments, or `make e2e`, on the one node of a throwaway cluster in a private network.
# KUBECONFIG and RAY_IMAGE describe the cluster. A Redis on the node's address serves the fault-tolerance test,
# and an image of this checkout, put into the node's containerd, the test of deploy/.
set -euo pipefail

export RAYSYNC_E2E_KUBECONFIG=${KUBECONFIG:?} RAYSYNC_E2E_IMAGE=${RAY_IMAGE:?}
node=$(kubectl get nodes -o 'jsonpath={.items[0].status.addresses[?(@.type=="InternalIP")].address}')
export RAYSYNC_E2E_HOST=${node:?} RAYSYNC_E2E_REDIS=$node:6379 RAYSYNC_E2E_SYNC_IMAGE=localhost/raysync:e2e

archive=$(mktemp)
.venv/bin/python scripts/image_from_here.py "$RAYSYNC_E2E_SYNC_IMAGE" "$archive"
ctr --namespace k8s.io images import "$archive" >/dev/null
rm "$archive"

redis-server --bind "$node" --protected-mode no --save '' --loglevel warning &
trap 'kill $!' EXIT

(($#)) || set -- make e2e
"$@"
