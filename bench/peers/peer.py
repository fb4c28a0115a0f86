"""A Python rank's side of the protocol in bench/harness/job.ts."""

import sys

from mpi4py import MPI

world = MPI.COMM_WORLD


def serve(works):
    """Each work takes a size and a variant, and gives the function that runs one iteration."""
    task = None
    with open(f"{sys.argv[1]}/{world.rank}") as requests:
        for line in requests:
            name, size, variant, count = line.split()
            if task != (name, size, variant):
                task = (name, size, variant)
                step = works[name](int(size), variant)
            for iteration in range((int(count) + 2) // 4):
                step(iteration)
            world.Barrier()
            start = MPI.Wtime()
            for iteration in range(int(count)):
                step(iteration)
            seconds = world.allreduce(MPI.Wtime() - start, MPI.MAX)
            if world.rank == 0:
                print(f"seconds: {seconds}", flush=True)
