#!/usr/bin/env bash
# Runs a job for as long as it takes: before the time limit it checkpoints, and is queued again.
#
#   sbatch --gpus-per-node=4 cluster/slurm/cingulum.sbatch job.yaml [KEY=VALUE...] --workspace DIR
#
# CINGULUM_IMAGE  the image, by default ./cingulum.sif
# CINGULUM_PLACE  the name that licence grants give to this cluster, if the job has `use.compute`
# APPTAINER_BIND  the folders of the workspace and the scans, unless your site mounts them
#
#SBATCH --job-name=cingulum
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --mem=64G
#SBATCH --time=24:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

stopped=75 # Cingulum's exit status once it has saved for a signal
most_restarts=100
warned='' driver=''
trap 'warned=yes; [[ -z $driver ]] || kill -USR1 "$driver" || true' USR1

inside=(apptainer exec --nv "${CINGULUM_IMAGE:-cingulum.sif}")
export RAY_USAGE_STATS_ENABLED=0
if [[ -n ${CINGULUM_PLACE:-} ]]; then
  export RAY_OVERRIDE_LABELS="{\"cingulum/compute\": \"${CINGULUM_PLACE,,}\"}"
fi

# One node needs nothing more: Cingulum starts a private Ray. Several share one, with a new token.
start_ray() {
  local nodes=$SLURM_JOB_NUM_NODES port=$((20000 + SLURM_JOB_ID % 10000))
  local address=$SLURMD_NODENAME:$port
  RAY_AUTH_TOKEN=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
  export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_TMPDIR=/tmp/ray-$SLURM_JOB_ID
  local start=(ray start --block --num-cpus="$SLURM_CPUS_PER_TASK" --dashboard-agent-listen-port=0)
  "${inside[@]}" "${start[@]}" --head --port="$port" --include-dashboard=false &
  srun --nodes=$((nodes - 1)) --ntasks=$((nodes - 1)) --exclude="$SLURMD_NODENAME" --export=ALL \
    --cpus-per-task="$SLURM_CPUS_PER_TASK" "${inside[@]}" "${start[@]}" --address="$address" &
  local count='import ray, sys; ray.init(sys.argv[1]); sys.exit(len(ray.nodes()) < int(sys.argv[2]))'
  until "${inside[@]}" python -c "$count" "$address" "$nodes" 2>/dev/null; do
    ((SECONDS < 600)) || { echo "Ray did not start on all $nodes nodes." >&2 && exit 1; }
    sleep 2
  done
  local each=${SLURM_GPUS_ON_NODE:-0}
  where=(--address "$address" "resources.workers=$((nodes * (each ? each : 1)))")
}

# Slurm kills what is left of the job anyway. This lets Ray end first, and clean up.
trap 'jobs -p | xargs -r kill 2>/dev/null || true' EXIT
where=()
((SLURM_JOB_NUM_NODES == 1)) || start_ray

"${inside[@]}" cingulum run "${1:?name a job file}" "${where[@]}" "${@:2}" &
driver=$!
[[ -z $warned ]] || kill -USR1 "$driver"
# A signal ends `wait` early, so only the last one tells how the job ended.
while kill -0 "$driver" 2>/dev/null; do wait "$driver" || true; done
status=0
wait "$driver" || status=$?

# A signal that comes before Cingulum listens for it just ends it, and nothing is lost.
if [[ -n $warned ]] && ((status == stopped || status == 128 + $(kill -l USR1))); then
  if ((${SLURM_RESTART_COUNT:-0} >= most_restarts)); then
    echo "Requeued $most_restarts times. Raise --time, and submit the job again." >&2
    exit "$stopped"
  fi
  echo "The time limit is near, and the job has saved its work. Requeueing it." >&2
  scontrol requeue "$SLURM_JOB_ID"
  exit 0
fi
exit "$status"
