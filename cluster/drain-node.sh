#!/usr/bin/env bash
# Warns Ray that this node is about to go, so that its training workers save a checkpoint.
#
#   drain-node now   at once, as a pod's preStop hook
#   drain-node aws   when EC2 announces a spot interruption; start it with the node
#   drain-node gcp   when Compute Engine announces a preemption; likewise
set -euo pipefail

metadata=http://169.254.169.254
ask() { curl --silent --fail --noproxy '*' --max-time 2 "$@"; }

aws() {
  local token
  token=$(ask -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60' "$metadata/latest/api/token") &&
    ask -H "X-aws-ec2-metadata-token: $token" "$metadata/latest/meta-data/spot/instance-action"
}

gcp() {
  [[ $(ask -H 'Metadata-Flavor: Google' "$metadata/computeMetadata/v1/instance/preempted") == TRUE ]]
}

case ${1:-} in
  now) ;;
  aws | gcp) until "$1"; do sleep 1; done ;;
  *) echo "usage: drain-node now|aws|gcp" >&2 && exit 2 ;;
esac
# Ray counts a death as a preemption, which uses up no retry, only after the deadline.
RAY_ADDRESS=${RAY_ADDRESS:-auto} exec ray drain-node \
  --reason DRAIN_NODE_REASON_PREEMPTION --reason-message "the node is being taken back" \
  --deadline-remaining-seconds 1
