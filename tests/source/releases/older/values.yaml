fullnameOverride: older-
head:
  type: head
  groupName: headgroup
  rayStartParams: {num-cpus: 4, port: 6379}
  initArgs: {num-cpus: 0, block: true, node-ip-address: $MY_POD_IP}
  containerEnv: &address
    - name: MY_POD_IP
      valueFrom: {fieldRef: {fieldPath: status.podIP}}
  labels: {helm.sh/chart: ray-cluster-0.4.0}
worker:
  type: worker
  initArgs: {node-ip-address: $MY_POD_IP}
  containerEnv: *address
