"""The same loops as bench/works/core.ts, through mpi4py's buffer calls, for arrays of one cache line or less."""

import numpy
from peer import serve, world

rank, size = world.rank, world.size


def pingpong(nbytes, variant):
    mine, result, partner = numpy.zeros(nbytes // 8), numpy.zeros(nbytes // 8), rank ^ 1

    def step(iteration):
        if rank & 1:
            world.Recv(result, partner, 0)
        mine[0] = iteration + rank
        world.Send(mine, partner, 0)
        if not rank & 1:
            world.Recv(result, partner, 0)
        return result[0]

    return step


def bcast(nbytes, variant):
    result = numpy.zeros(nbytes // 8)

    def step(iteration):
        if rank == 0:
            result[0] = iteration
        world.Bcast(result, 0)
        return result[0]

    return step


def collective(call, sent_blocks, received_blocks):
    def work(nbytes, variant):
        mine, result = numpy.zeros(sent_blocks * nbytes // 8), numpy.zeros(received_blocks * nbytes // 8)

        def step(iteration):
            mine[0] = iteration + rank
            call(mine, result)
            return result[0]

        return step

    return work


serve(
    {
        "pingpong": pingpong,
        "bcast": bcast,
        "allreduce": collective(world.Allreduce, 1, 1),
        "allgather": collective(world.Allgather, 1, size),
        "alltoall": collective(world.Alltoall, size, size),
    }
)
