"""The same values and loops as bench/suites/values.ts and value-calls.ts, through mpi4py's object calls."""

import numpy
from peer import serve, world


def record(i):
    return {"id": i, "name": f"item {i}", "score": i + 0.5, "active": i % 2 == 0}


def ping_pong(make, rewrite, read):
    def work(size, variant):
        mine = make(size)
        rank = world.rank

        def step(iteration):
            if rank == 1:
                read(world.recv(source=0))
            world.send(rewrite(mine, iteration), 1 - rank)
            if rank == 0:
                read(world.recv(source=1))

        return step

    return work


def rewrite_id(value, iteration):
    value["id"] = iteration
    return value


def rewrite_array(value, iteration):
    value["data"][::8] = iteration
    return value


def rewrite_first(records, iteration):
    records[0]["id"] = iteration
    return records


SAMPLES = {
    "number": (float, lambda _, iteration: iteration + 0.5, lambda value: value),
    "object": (record, rewrite_id, lambda value: value["id"]),
    "array": (
        lambda size: {"name": "field", "data": numpy.zeros(size // 8)},
        rewrite_array,
        lambda value: value["data"][::8].sum(),
    ),
    "records": (lambda size: [record(i) for i in range(size)], rewrite_first, lambda value: value[0]["id"]),
}

PARTNER = 1 - world.rank


def exchange(mine):
    # mpi4py's irecv cannot take a long message without a buffer of a known size.
    send = world.isend(mine, PARTNER)
    received = world.recv(source=PARTNER)
    send.wait()
    return received


def later(_, second):
    return second


CALLS = {
    "exchange": exchange,
    "bcast": world.bcast,
    "gather": lambda mine: (world.gather(mine) or [None, None])[1],
    "scatter": lambda mine: world.scatter([mine, mine]),
    "allgather": lambda mine: world.allgather(mine)[PARTNER],
    "alltoall": lambda mine: world.alltoall([mine, mine])[PARTNER],
    "reduce": lambda mine: world.reduce(mine, later),
    "allreduce": lambda mine: world.allreduce(mine, later),
    "scan": lambda mine: world.scan(mine, later),
    "exscan": lambda mine: world.exscan(mine, later),
}


def calling(call):
    def work(size, kind):
        make, rewrite, read = SAMPLES[kind]
        mine = make(size)

        def step(iteration):
            result = call(rewrite(mine, iteration))
            if result is not None:
                read(result)

        return step

    return work


serve(
    {kind: ping_pong(*sample) for kind, sample in SAMPLES.items()}
    | {name: calling(call) for name, call in CALLS.items()}
)
