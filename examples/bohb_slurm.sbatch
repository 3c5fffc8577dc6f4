#!/bin/bash
# Submit it from this folder, with your Python environment active: sbatch bohb_slurm.sbatch
#SBATCH --nodes=8
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --time=1:00:00
# The job outlives a lost node, and a requeued job adds to its output.
#SBATCH --no-kill
#SBATCH --open-mode=append

# Start the script once, without srun. With exec, Slurm's signals reach it.
exec python bohb_slurm.py "$@"
