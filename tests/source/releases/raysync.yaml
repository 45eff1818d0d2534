# Beside each release's values, rendered.yaml is what `helm template NAME --namespace ml --values ...` gives for v1.7.0
# of KubeRay's ray-cluster chart, as kubectl reads it.
releases:
  - {name: autoscaling, namespace: ml, values: autoscaling/values.yaml}
  - {name: defaults, namespace: ml, values: defaults/values.yaml}
  - {name: every-field, namespace: ml, values: every-field/values.yaml}
  - {name: my-kuberay-ft, namespace: ml, values: fault-tolerance/values.yaml}
  - {name: groups, namespace: ml, values: groups/values.yaml}
  - {name: head-only, namespace: ml, values: head-only/values.yaml}
  - {name: layers, namespace: ml, values: [layers/values.yaml, layers/values2.yaml]}
  - {name: nulls, namespace: ml, values: nulls/values.yaml}
  - {name: older, namespace: ml, values: older/values.yaml}
  - {name: scalars, namespace: ml, values: scalars/values.yaml}
