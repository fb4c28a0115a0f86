import { Datatype, FLOAT64, MAX, SUM, span, view, waitAll, world, zip } from 'tsmpi'

const ARRAY_TYPES = [Float64Array, Float32Array, Int32Array, Uint8Array, Int16Array, BigInt64Array]

/** V8 slows a call site that has seen many shapes. A real program shows it many, so the benchmark does too. */
export function warmUp(): void {
  const column = Datatype.vector(4, 1, 2, FLOAT64)
  const forms = [
    ...ARRAY_TYPES.map((Type) => () => new Type(4)),
    () => Buffer.alloc(4),
    () => new Float64Array(20_000),
    () => view(new Float64Array(8), column),
    () => span(new Int32Array(2), new Float64Array(2)),
    () => zip(new Float64Array(2), new Int32Array(2)),
  ]
  const others = [world.dup(), world.split(0, -world.rank) ?? world]
  for (let pass = 0; pass < 16 / world.size; pass++) {
    for (const comm of [world, ...others]) {
      const next = (comm.rank + 1) % comm.size
      const previous = (comm.rank + comm.size - 1) % comm.size
      for (const make of forms) {
        const sending = comm.isend(make(), next)
        comm.recv(make(), previous)
        const receiving = comm.irecv(make(), next)
        comm.send(make(), previous)
        waitAll([sending, receiving])
        comm.bcast(make(), pass % comm.size)
      }
      for (const Type of ARRAY_TYPES) {
        comm.allreduce(new Type(3), new Type(3), pass % 2 ? SUM : MAX)
        comm.allgather(new Type(1), new Type(comm.size))
        comm.alltoall(new Type(comm.size), new Type(comm.size))
      }
    }
  }
  for (const comm of others) comm.free()
}
