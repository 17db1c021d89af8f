# @package _global_
# Put, get and alltoall over message sizes with mpi4py. Runs anywhere that has MPI.
# Put and get go between the first rank and the last, so resources.nodes=2 measures the network.
variant: fence         # one-sided with fences; flush is one-sided in a passive epoch; sendrecv is two-sided
max_size: 1048576      # bytes; sizes double from 8 up to this
job:
  # `-m mpi4py` ends every rank when one raises.
  command: ["${trial.python}", -P, -m, mpi4py, -m, jobs.rma, --variant, "${variant}", --max-size, "${max_size}"]
  # A rank that spins on a shared core holds the other up for a whole time slice. Set 0 on cores of their own.
  env: {OMPI_MCA_mpi_yield_when_idle: 1}
  read: [logs/*.log, result.json]
  choices: {variant: [fence, flush, sendrecv]}
  minimum: {max_size: 8, resources.ranks: 2}
resources: {ranks: 2}
compare: {axis: variant}
hydra: {sweeper: {params: {variant: "fence,flush"}}}
