#!/bin/bash
# jobs/relaunch.sh mpirun -n 8 python -m islands.run data.csv --out run/ --time-limit 72h
# jobs/relaunch.sh mpirun -n 8 python -m islands bootstrap data.csv --replicates 1000
#
# Runs the command again after a crash or a stop, until it succeeds or reports bad input (exit
# status 2). It gives up after five attempts in a row that each last under a minute, since those
# reach no checkpoint. PAUSE sets the seconds between attempts.

trap 'exit 75' INT TERM

short_attempts=0
while true; do
  started=$SECONDS
  "$@"
  status=$?
  if (( status == 0 || status == 2 )); then exit "$status"; fi
  (( short_attempts = SECONDS - started < 60 ? short_attempts + 1 : 0 ))
  if (( short_attempts == 5 )); then
    echo "relaunch: giving up after five short attempts" >&2
    exit "$status"
  fi
  echo "relaunch: exit status $status; starting again" >&2
  sleep "${PAUSE:-5}"
done
