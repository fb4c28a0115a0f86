"""The same calls as mixed.c."""

import numpy as np
import mpi4py

# MPICH 5 hangs in a job where only some ranks ask for MPI_THREAD_MULTIPLE, as mpi4py does by default.
mpi4py.rc.thread_level = "funneled"
from mpi4py import MPI

LONG = 100000
world = MPI.COMM_WORLD
rank, size = world.rank, world.size

mine, got, status = np.full(3, rank, "i"), np.zeros(4, "i"), MPI.Status()
world.Sendrecv(mine[:1], (rank + 1) % size, 7, got, status=status)
assert got[0] == (rank - 1) % size and status.count == 4 and status.tag == 7

field, total = np.arange(LONG, dtype="d") + rank, np.zeros(LONG)
world.Allreduce(field, total)
assert total[-1] == (LONG - 1) * size + sum(range(size))

world.Ibcast(field, 0).Wait()
assert field[-1] == LONG - 1

everyone = np.zeros(6, "i")
world.Allgatherv(mine[: rank + 1], [everyone, [1, 2, 3]])
assert list(everyone) == [0, 1, 1, 2, 2, 2]

request = world.Allreduce_init(mine[:1], got[:1], MPI.MAX)
for turn in range(2):
    mine[0] = rank + turn
    request.Start()
    request.Wait()
    assert got[0] == size - 1 + turn
request.Free()

half = world.Split(0, -rank)
half.Bcast(mine[:1], 0)
assert mine[0] == size
half.Free()

neighbors = np.zeros(2, "i")
world.Create_cart([size], [True]).Neighbor_allgather(np.full(1, rank, "i"), neighbors)
assert list(neighbors) == [(rank - 1) % size, (rank + 1) % size]

bridged = world.Split(int(rank > 0)).Create_intercomm(0, world, int(rank == 0), 5)
bridged.Allreduce(np.full(1, rank, "i"), got[:1])
assert got[0] == (sum(range(size)) if rank == 0 else 0)

exposed, mine = np.zeros(2, "i"), np.full(1, rank, "i")
window = MPI.Win.Create(exposed, 4, comm=world)
window.Fence()
window.Put(mine, (rank + 1) % size, 1)
window.Fence()
assert exposed[1] == (rank - 1) % size
window.Free()

print(f"Python {rank}\n", end="")
