"""Where allocations run: on Slurm, or on this machine.

The tests cause most of Slurm's faults on real daemons. Timeouts of sbatch, a controller in standby, rate
limits, sites' notices, unknown states and late files are only staged, and memory kills by cgroups are
untested.
"""
