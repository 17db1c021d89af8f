"""Integrates pi over any number of MPI ranks, and prints its time and result."""

from mpi4py import MPI

STEPS = 6_000_000

world = MPI.COMM_WORLD
world.Barrier()
began = MPI.Wtime()
share = sum(4 / (1 + ((step + 0.5) / STEPS) ** 2) for step in range(world.rank, STEPS, world.size))
total = world.allreduce(share)
if world.rank == 0:
    print(f"solved in {MPI.Wtime() - began:.4f} s, pi is {total / STEPS:.10f}")
