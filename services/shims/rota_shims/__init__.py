"""The client library for shim authors, and the Kubernetes shim."""
