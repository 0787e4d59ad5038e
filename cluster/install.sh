#!/usr/bin/env bash
# Installs a node's software into Debian's Python image. The Dockerfile and the Apptainer definition
# both run it, so that nodes download nothing.
set -euo pipefail
cd "$(dirname "$0")/.."

# torch.compile needs the compiler, KubeRay's probes wget, and Ray's launcher ssh and rsync.
apt-get update
apt-get install --yes --no-install-recommends curl g++ openssh-client procps rsync wget
rm -rf /var/lib/apt/lists/*

# The last two are for the autoscaler on AWS and on GCP.
pip install --no-cache-dir --constraint constraints.txt . boto3 google-api-python-client
install cluster/drain-node.sh /usr/local/bin/drain-node
cingulum --help >/dev/null
