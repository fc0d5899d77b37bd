#!/bin/bash
# sbatch jobs/slurm-seeds.sh runs/ data.csv --time-limit 12h
# sbatch jobs/slurm-seeds.sh runs/ bootstrap data.csv --replicates 200
#
# Starts one run for each seed of a job array, in runs/seed-N. Each requeues itself as slurm.sh
# does. Slurm runs a copy of this file, so submit from the folder that holds jobs/, or set JOBS to
# the folder that holds slurm.sh.
#SBATCH --job-name=islands-seeds
#SBATCH --array=1-10
#SBATCH --ntasks=16
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

seed=$SLURM_ARRAY_TASK_ID
exec bash "${JOBS:-jobs}/slurm.sh" "${@:2}" --seed "$seed" --out "$1/seed-$seed"
