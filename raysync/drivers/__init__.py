"""The two ways of making pods: `direct`, and `kuberay` through the operator."""
