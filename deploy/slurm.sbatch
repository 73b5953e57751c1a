#!/bin/bash
# A whole run inside one Slurm allocation. Set the account and the partition. Then, with `stackdist`
# on the PATH, and in a folder that all nodes share:
#
#     sbatch slurm.sbatch train.csv --target y --test test.csv --out submission.csv
#
# The arguments are those of `stackdist run`. Two minutes before its wall time, the job puts itself
# back in the queue, and it goes on from the store when it starts again.

#SBATCH --account=ACCOUNT
#SBATCH --partition=PARTITION
#SBATCH --nodes=2
#SBATCH --time=04:00:00
#SBATCH --job-name=stackdist
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --no-kill
#SBATCH --requeue
#SBATCH --signal=B:USR1@120
#SBATCH --output=stackdist-%j.log
#SBATCH --open-mode=append

set -euo pipefail
most_restarts=20 # A fit that is longer than the wall time would otherwise go round for ever.

private=$(mktemp -d "$PWD/.stackdist-XXXXXX")
trap 'rm -rf "$private"' EXIT
file=$private/scheduler.json

go_on_later() {
    if ((${SLURM_RESTART_COUNT:-0} >= most_restarts)); then
        echo "Not finished after $most_restarts restarts. Submit it again with a longer --time." >&2
    else
        echo "The wall time is near, so the job goes back in the queue." >&2
        scontrol requeue "$SLURM_JOB_ID"
    fi
    exit 1
}
trap go_on_later USR1

while_running() {
    for step in "$@"; do
        if ! kill -0 "$step" 2>/dev/null; then
            echo "The scheduler or the workers have ended. Their messages are above." >&2
            exit 1
        fi
    done
    sleep 0.5
}

# On a cluster with a faster network, add the likes of `--interface ib0` to both steps.
srun=(srun --overlap --whole --mem=0 --cpu-bind=none --no-kill --kill-on-bad-exit=0 --wait=0)
"${srun[@]}" --nodes=1 --ntasks=1 --nodelist="$SLURMD_NODENAME" stackdist scheduler "$file" &
scheduler=$!
until [[ -f $file ]]; do while_running $scheduler; done
"${srun[@]}" stackdist worker "$file" --death-timeout 120 &
workers=$!

stackdist run "$@" --scheduler-file "$file" &
run=$!
while kill -0 $run 2>/dev/null; do while_running $scheduler $workers; done
wait $run
