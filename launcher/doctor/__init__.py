"""The checks of `launcher doctor`: of Slurm, its limits and MPI, and of a node, through one small job."""
