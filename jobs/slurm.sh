#!/bin/bash
# sbatch jobs/slurm.sh data.csv --out run/ --time-limit 72h
#
# Goes on, slot after slot, until the run is finished. Set your site's resources below, and load
# its MPI and your Python environment. LAUNCHER may be, for example, "srun --mpi=pmix".
#SBATCH --job-name=islands
#SBATCH --ntasks=64
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

read -ra launcher <<< "${LAUNCHER:-mpirun -n $SLURM_NTASKS}"
"${launcher[@]}" python -m islands.run "$@" &
job=$!

# Slurm warns this shell alone: USR1 before the time limit, TERM on preemption or scancel.
# USR1 is the one signal that every launcher passes on without killing the ranks.
trap 'kill -USR1 "$job"' USR1
trap 'terminated=yes; kill -USR1 "$job"' TERM

# A trap interrupts wait, so wait again until the launcher is gone, and then for its status.
while kill -0 "$job" 2> /dev/null; do wait "$job"; done
wait "$job"
status=$?

# After TERM, Slurm itself requeues a preempted job, and a cancelled one must stay cancelled.
if [[ $status == 75 && -z ${terminated:-} ]]; then
  scontrol requeue "${SLURM_ARRAY_JOB_ID:+${SLURM_ARRAY_JOB_ID}_}${SLURM_ARRAY_TASK_ID:-$SLURM_JOB_ID}"
fi
exit "$status"
