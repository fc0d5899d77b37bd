#!/bin/bash
# qsub -v TABLE=data.csv,OUT=run,TIME_LIMIT=72h jobs/pbs.sh
#
# Submits itself again until the run is finished. PBS gives no warning before its limit, so
# WALLTIME must stay a little below the walltime that is requested here.
#PBS -N islands
#PBS -l select=1:ncpus=64:mpiprocs=64
#PBS -l walltime=04:00:00
#PBS -j oe

cd "$PBS_O_WORKDIR" || exit
export TABLE OUT TIME_LIMIT WALLTIME=${WALLTIME:-03:55:00} SCRIPT=${SCRIPT:-jobs/pbs.sh}

trap 'terminated=yes' TERM  # from qdel, which must not lead to a new job
mpirun -n "$(wc -l < "$PBS_NODEFILE")" python -m islands.run "$TABLE" --out "$OUT" \
  --time-limit "$TIME_LIMIT" --walltime "$WALLTIME"
status=$?

if [[ $status == 75 && -z ${terminated:-} ]]; then
  qsub -v TABLE,OUT,TIME_LIMIT,WALLTIME,SCRIPT "$SCRIPT"
fi
exit "$status"
