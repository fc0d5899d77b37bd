#!/bin/bash
# ARGS="data.csv --out run/ --time-limit 72h" qsub -V jobs/pbs.sh
# ARGS="bootstrap 'my data.csv' --replicates 1000" qsub -V -l walltime=12:00:00 jobs/pbs.sh
# qsub -v TABLE=data.csv,OUT=run,TIME_LIMIT=72h jobs/pbs.sh
#
# Takes any islands command, `run` by default, in ARGS or as its own arguments. It submits itself
# again until that is finished, with the same environment, queue, account, name and resources.
# QSUB_OPTIONS may hold further options for qsub. PBS gives no warning before its limit, so the
# job stops by itself at WALLTIME: by default 5 minutes, or a tenth of a short job, before that.
#PBS -N islands
#PBS -l select=1:ncpus=64:mpiprocs=64
#PBS -l walltime=04:00:00
#PBS -j oe

script=$(realpath "$0")
cd "$PBS_O_WORKDIR" || exit
(( $# )) || eval "set -- ${ARGS:-}"
(( $# )) || set -- "$TABLE" --out "$OUT" ${TIME_LIMIT:+--time-limit "$TIME_LIMIT"}
# A bare word that names no file is a command. Only two of them run on several ranks.
if [[ $1 != run && $1 != bootstrap ]]; then
  if [[ $1 =~ ^[a-z]+$ && ! -f $1 ]]; then exec python -m islands "$@"; fi
  set -- run "$@"
fi
ARGS=$(printf '%q ' "$@")
export ARGS

# qstat folds a long line, and begins the rest with a tab.
attributes=$(qstat -f "${PBS_JOBID:-}" 2> /dev/null)
attributes=${attributes//$'\n\t'/}
attribute() { sed -n "s/^ *$1 = //p" <<< "$attributes"; }

limit=$(attribute Resource_List.walltime)
IFS=: read -r hours minutes seconds <<< "${limit:-04:00:00}"
limit=$(( 10#$hours * 3600 + 10#$minutes * 60 + 10#$seconds ))
allowance=${WALLTIME:-$(( limit - (limit < 3000 ? limit / 10 : 300) ))}

# The ranks write their exit status to this file, as a launcher may report another, or never end.
ISLANDS_JOB_FILE=$(mktemp "$PWD/.islands-job.XXXXXX" 2> /dev/null || mktemp) || exit
export ISLANDS_JOB_FILE
trap 'rm -f "$ISLANDS_JOB_FILE"' EXIT
told_status() { sed -n '/^exit /{s///p;q}' "$ISLANDS_JOB_FILE"; }
trap 'echo stop >> "$ISLANDS_JOB_FILE"; terminated=yes' TERM  # from qdel: no new job must follow

read -ra launcher <<< "${LAUNCHER:-mpirun -n $(wc -l < "$PBS_NODEFILE")}"
"${launcher[@]}" python -m islands "$1" --walltime "$allowance" "${@:2}" &
job=$!

waited=0
while kill -0 "$job" 2> /dev/null; do
  sleep 0.2
  if [[ -s $ISLANDS_JOB_FILE && $(told_status) ]] && (( ++waited > 50 )); then kill -KILL "$job"; fi
done
wait "$job"
launchers_status=$?
status=$(told_status)
status=${status:-$launchers_status}

if [[ $status == 75 && -z ${terminated:-} ]]; then
  again=(-V)
  repeat() {  # an attribute, the option that sets it, and what precedes its value
    local value
    value=$(attribute "$1")
    if [[ $value ]]; then again+=("$2" "${3:-}$value"); fi
  }
  repeat queue -q
  repeat Account_Name -A
  repeat Job_Name -N
  # PBS Pro derives the totals from select, and refuses them beside it. Torque has nodes instead.
  resources=(nodes procs ncpus mem pmem vmem)
  if [[ $(attribute Resource_List.select) ]]; then resources=(select place); fi
  for name in "${resources[@]}" walltime; do repeat "Resource_List.$name" -l "$name="; done
  eval "again+=(${QSUB_OPTIONS:-})"
  qsub "${again[@]}" "${SCRIPT:-$script}"
fi
exit "$status"
