#!/bin/bash
# sbatch jobs/slurm.sh data.csv --out run/ --time-limit 72h
# sbatch jobs/slurm.sh bootstrap data.csv --replicates 1000
#
# Runs any islands command (`run` by default), and requeues itself until the command is finished.
# Set your site's resources below, and load its MPI and your Python environment. LAUNCHER may be,
# for example, "srun --mpi=pmix".
#SBATCH --job-name=islands
#SBATCH --ntasks=64
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

# A bare word that names no file is a command. Only `run` and `bootstrap` use several ranks.
if [[ $1 != run && $1 != bootstrap ]]; then
  if [[ $1 =~ ^[a-z]+$ && ! -f $1 ]]; then exec python -m islands "$@"; fi
  set -- run "$@"
fi

# The ranks read "stop" from this file, and write their exit status to it. The launcher cannot be
# trusted to pass either on: USR1 kills Intel's mpirun, and under KillOnBadExit srun reports the
# status of the ranks that it killed.
ISLANDS_JOB_FILE=$(mktemp "$PWD/.islands-job.XXXXXX" 2> /dev/null || mktemp) || exit
export ISLANDS_JOB_FILE
trap 'rm -f "$ISLANDS_JOB_FILE"' EXIT
reported_status() { sed -n '/^exit /{s///p;q}' "$ISLANDS_JOB_FILE"; }

# Slurm sends this shell USR1 before the time limit, and TERM on preemption or scancel.
trap 'echo stop >> "$ISLANDS_JOB_FILE"' USR1
trap 'echo stop >> "$ISLANDS_JOB_FILE"; terminated=yes' TERM

read -ra launcher <<< "${LAUNCHER:-mpirun -n $SLURM_NTASKS}"
"${launcher[@]}" python -m islands "$@" &
job=$!

# A launcher can wait for ever for a node that is cut off, so kill it 10 s after the ranks end.
waited=0
while kill -0 "$job" 2> /dev/null; do
  sleep 0.2
  if [[ -s $ISLANDS_JOB_FILE && $(reported_status) ]] && (( ++waited > 50 )); then kill -KILL "$job"; fi
done
wait "$job"
launcher_status=$?
status=$(reported_status)
status=${status:-$launcher_status}

# After TERM, Slurm itself requeues a preempted job, and a cancelled one must stay cancelled.
if [[ $status == 75 && -z ${terminated:-} ]]; then
  scontrol requeue "${SLURM_ARRAY_JOB_ID:+${SLURM_ARRAY_JOB_ID}_}${SLURM_ARRAY_TASK_ID:-$SLURM_JOB_ID}"
fi
exit "$status"
