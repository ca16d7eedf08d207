"""The Kubernetes shim and its admission webhook."""
