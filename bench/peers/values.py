"""The same values and loop as bench/suites/values.ts, through mpi4py's object calls."""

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


serve(
    {
        "number": ping_pong(float, lambda _, iteration: iteration + 0.5, lambda value: value),
        "object": ping_pong(record, rewrite_id, lambda value: value["id"]),
        "array": ping_pong(
            lambda size: {"name": "field", "data": numpy.zeros(size // 8)},
            rewrite_array,
            lambda value: value["data"][::8].sum(),
        ),
        "records": ping_pong(lambda size: [record(i) for i in range(size)], rewrite_first, lambda value: value[0]["id"]),
    }
)
