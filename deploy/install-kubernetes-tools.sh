#!/bin/sh
# Installs what the Kubernetes and deployment tests run into .cache/kubernetes: a control plane, kubectl, Helm, Compose.
set -eu

prefix="$(cd "$(dirname "$0")/.." && pwd)/.cache/kubernetes"
packages="kubernetes-server=1.34 kubernetes-client=1.34 etcd kubernetes-helm docker-compose"

[ "$(cat "$prefix/installed" 2>/dev/null)" = "$packages" ] && exit 0
command -v micromamba >/dev/null || { echo "$0: micromamba is not on PATH; install it first" >&2; exit 1; }
# shellcheck disable=SC2086
micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge $packages
echo "$packages" >"$prefix/installed"
