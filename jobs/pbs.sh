#!/bin/bash
# ARGS="data.csv --out run/ --time-limit 72h" qsub -V jobs/pbs.sh
# ARGS="bootstrap 'my data.csv' --replicates 1000" qsub -V -l walltime=12:00:00 jobs/pbs.sh
# qsub -v TABLE=data.csv,OUT=run,TIME_LIMIT=72h jobs/pbs.sh
#
# Runs any islands command (`run` by default), given in ARGS or as the script's own arguments. In
# ARGS, protect a comma with quotes, never with a backslash, at which qsub would end the variable.
# The job resubmits itself until the command is finished, with the same environment, queue, project
# and resources. QSUB_OPTIONS may hold further options for qsub.
#
# PBS gives no warning before its time limit, so the job stops by itself after WALLTIME. By default
# that is 5 minutes before the limit, or at 90% of a limit that is under 50 minutes.
#PBS -N islands
#PBS -l select=1:ncpus=64:mpiprocs=64
#PBS -l walltime=04:00:00
#PBS -j oe

script=$(realpath "$0")
cd "$PBS_O_WORKDIR" || exit
# The previous job passes its arguments in base64, which has no character that PBS would alter.
if (( $# == 0 )) && [[ ${ISLANDS_ENCODED_ARGS:-} ]]; then
  while IFS= read -rd '' argument; do
    set -- "$@" "$argument"
  done < <(base64 -d <<< "$ISLANDS_ENCODED_ARGS")
fi
(( $# )) || eval "set -- ${ARGS:-}"
(( $# )) || set -- "$TABLE" --out "$OUT" ${TIME_LIMIT:+--time-limit "$TIME_LIMIT"}
# A bare word that names no file is a command. Only `run` and `bootstrap` use several ranks.
if [[ $1 != run && $1 != bootstrap ]]; then
  if [[ $1 =~ ^[a-z]+$ && ! -f $1 ]]; then exec python -m islands "$@"; fi
  set -- run "$@"
fi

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
reported_status() { sed -n '/^exit /{s///p;q}' "$ISLANDS_JOB_FILE"; }
trap 'echo stop >> "$ISLANDS_JOB_FILE"; terminated=yes' TERM  # from qdel: no new job must follow

read -ra launcher <<< "${LAUNCHER:-mpirun -n $(wc -l < "$PBS_NODEFILE")}"
"${launcher[@]}" python -m islands "$1" --walltime "$allowance" "${@:2}" &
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

# Appends to `qsub_options` the option that gives the next job one of this job's attributes.
# Arguments: the attribute's name, the qsub option, and an optional prefix for the value.
copy_attribute() {
  local value
  value=$(attribute "$1")
  if [[ $value && ${3:-} && $value == *[,\ ]* ]]; then  # within -l and -W, commas separate items
    if [[ $value == *\"* ]]; then value="'$value'"; else value="\"$value\""; fi
  fi
  if [[ $value && $value != _pbs_project_default ]]; then qsub_options+=("$2" "${3:-}$value"); fi
}

# The names of the resources that were asked for with -l, on qsub's command line or in this script.
# The server adds others to the job, such as nodect and the totals of select, and would refuse them.
# Torque spells the attribute submit_args.
requested_resources() {
  { attribute Submit_arguments; attribute submit_args; grep '^#PBS' "$script"; } |
    grep -oE '(^|\s)-l\s*\S+' | sed -E 's/^\s*-l\s*//' | tr , '\n' |
    sed -nE 's/^([[:alnum:]_-]+)=.*/\1/p' | sort -u
}

if [[ $status == 75 && -z ${terminated:-} ]]; then
  qsub_options=(-V)
  # This is the queue that the job was sent to. The one that it runs in may refuse direct entry.
  if [[ ${PBS_O_QUEUE:-} ]]; then qsub_options+=(-q "$PBS_O_QUEUE"); fi
  copy_attribute project -P
  copy_attribute Account_Name -A
  copy_attribute group_list -W group_list=
  copy_attribute Job_Name -N
  copy_attribute Mail_Points -m
  copy_attribute Mail_Users -M
  for name in $(requested_resources); do copy_attribute "Resource_List.$name" -l "$name="; done
  eval "qsub_options+=(${QSUB_OPTIONS:-})"
  unset ARGS TABLE OUT
  ISLANDS_ENCODED_ARGS=$(printf '%s\0' "$@" | base64 -w 0) \
    qsub "${qsub_options[@]}" "${SCRIPT:-$script}" ||
    echo "pbs.sh: the next job could not be submitted; submit the same command to go on" >&2
fi
exit "$status"
