import assert from 'node:assert/strict'
import { ANY_TAG, blocks, IN_PLACE, PROC_NULL, SUM, waitAll, world } from 'tsmpi'
import { assertFails } from '../support/assertions.ts'

export const ranks = [2]

const other = 1 - world.rank
const doubles = (length) => new Float64Array(length)

export const cases = {
  'ranks, roots and tags'() {
    for (const dest of [2, -1, 0.5, '1', undefined, Number.NaN]) {
      assertFails('ERR_RANK', /send needs a destination rank from 0 to 1/, () => world.send(doubles(1), dest))
    }
    assertFails('ERR_RANK', /source rank/, () => world.irecv(doubles(1), 7))
    for (const tag of [ANY_TAG, 2 ** 31, 1.5, null])
      assertFails('ERR_TAG', /tag from 0/, () => world.isend(doubles(1), 0, tag))
    assertFails('ERR_ROOT', /bcast needs a root from 0 to 1, but got 2/, () => world.bcast(doubles(1), 2))
  },

  'buffers that are none'() {
    for (const buffer of [[1, 2], 'text', null, new ArrayBuffer(8), IN_PLACE]) {
      assertFails('ERR_BUFFER', /^send /, () => world.send(buffer, other))
    }
    const detached = doubles(4)
    structuredClone(detached.buffer, { transfer: [detached.buffer] })
    assertFails('ERR_BUFFER', /detached/, () => world.send(detached, other))
    const lists = [
      [doubles(1), doubles(1)],
      [doubles(1), doubles(1)],
    ]
    world.alltoallw(...lists)
    structuredClone(lists[1][0].buffer, { transfer: [lists[1][0].buffer] })
    assertFails('ERR_BUFFER', /detached/, () => world.alltoallw(...lists))
    const resizable = new Float64Array(new ArrayBuffer(8, { maxByteLength: 64 }))
    assertFails('ERR_BUFFER', /resizable/, () => world.irecv(resizable, other))
    assertFails('ERR_BUFFER', /resizable/, () => world.ibcast(resizable))
    assertFails('ERR_REQUEST', /index 0/, () => waitAll([undefined]))
  },

  'overlap is judged by the bytes touched, and harms nothing'() {
    for (const length of [4, 4000]) {
      const data = doubles(3 * length).map((_, i) => i % 3 && (i % 2 ? Number.NaN : i))
      const before = data.slice()
      for (const shift of [0, 1, 2, length - 1]) {
        const [a, b] = [data.subarray(0, length), data.subarray(shift, shift + length)]
        assertFails('ERR_BUFFER', /overlap.*IN_PLACE/, () => world.allreduce(a, b, SUM))
        assertFails('ERR_BUFFER', /overlap.*sendrecvReplace/, () => world.sendrecv(b, other, a, other))
      }
      assertFails('ERR_BUFFER', /overlap/, () => world.sendrecv(new Uint8Array(data.buffer, 7, 2), other, data, other))
      assert.deepEqual(data, before)
      world.allreduce(data.subarray(0, length), data.subarray(length, 2 * length), SUM)
    }
  },

  'sizes and types that do not fit together'() {
    assertFails('ERR_COUNT', /send 3 float64 and receive 2 float64/, () => world.allreduce(doubles(3), doubles(2), SUM))
    assertFails('ERR_TYPE', /one element type/, () => world.allreduce(doubles(1), new Int32Array(2), SUM))
    assertFails('ERR_COUNT', /among 2 ranks/, () => world.alltoall(doubles(3), doubles(3)))
    assertFails('ERR_COUNT', /2 times as long/, () => world.allgather(doubles(2), doubles(2)))
    assertFails('ERR_OP', /needs an operation/, () => world.allreduce(doubles(1), doubles(1), 'sum'))
    assertFails('ERR_COUNT', /2 counts/, () => world.allgatherv(doubles(1), blocks(doubles(2), [1])))
    assertFails('ERR_COUNT', /longer buffer/, () => world.allgatherv(doubles(2), blocks(doubles(3), [2, 2])))
    assertFails('ERR_BUFFER', /over each other/, () => world.allgatherv(doubles(2), blocks(doubles(4), [2, 2], [1, 0])))
  },

  'a message that is too long fails its receive alone'() {
    for (const length of [128, 50_000]) {
      const send = world.isend(doubles(length), other, 7)
      assertFails('ERR_TRUNCATE', /tag 7.*room for 100 float64/, () => world.recv(doubles(100), other))
      send.wait()
    }
    assert.equal(world.sendrecv(doubles(3), other, doubles(3), other).count, 3)
  },

  'explain of what is no collective'() {
    for (const name of ['allReduce', 'end', undefined])
      assertFails('ERR_ARG', /a collective's name/, () => world.explain(name))
  },

  'a freed communicator'() {
    const comm = world.dup()
    comm.free()
    for (const call of [
      () => comm.barrier(),
      () => comm.send(doubles(1), 0),
      () => comm.values.bcast(1),
      () => comm.free(),
    ]) {
      assertFails('ERR_COMM', /after its free/, call)
    }
    assertFails('ERR_COMM', /cannot free world/, () => world.free())
  },

  'null stands for a buffer to or from PROC_NULL, and no other'() {
    const got = doubles(1)
    if (world.rank === 0) world.sendrecv(Float64Array.of(7), 1, null, PROC_NULL)
    else world.sendrecv(null, PROC_NULL, got, 0)
    assert.equal(got[0], 7 * world.rank)
    world.send(null, PROC_NULL)
    assert.equal(world.recv(null, PROC_NULL).count, 0)
    waitAll([world.isend(null, PROC_NULL), world.irecv(null, PROC_NULL)])
    assertFails('ERR_BUFFER', /does not use/, () => world.sendrecv(null, PROC_NULL, null, other))
  },

  'null stands for the empty block of a v collective'() {
    const [all, mine] = [doubles(1), world.rank === 1 ? Float64Array.of(5) : null]
    const pieces = blocks(all, [0, 1])
    world.gatherv(mine, pieces)
    assert.equal(all[0], world.rank === 0 ? 5 : 0)
    world.igatherv(world.rank === 0 ? Float64Array.of(6) : null, blocks(all, [1, 0])).wait()
    world.scatterv(pieces, mine)
    world.allgatherv(mine, pieces)
    assert.equal(all[0], 6)
    world.reduceScatter(pieces, mine, SUM)
    assert.equal(mine?.[0], world.rank === 1 ? 12 : undefined)
    if (mine) assertFails('ERR_COUNT', /own block has 8/, () => world.allgatherv(null, pieces))
  },
}
