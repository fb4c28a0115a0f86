import assert from 'node:assert/strict'
import fc from 'fast-check'
import { ANY_SOURCE, ANY_TAG, commSelf, PROC_NULL, waitAll, world } from 'tsmpi'
import { ARRAY_TYPES, assertSameBytes, collectGarbage, patterned } from '../support/assertions.ts'

export const ranks = [2, 5]

const { rank, size } = world
const next = (rank + 1) % size
const previous = (rank + size - 1) % size
const LONG = 40_000

export const cases = {
  'every array type arrives bit for bit, at sizes around each protocol'() {
    for (const Type of ARRAY_TYPES) {
      for (const bytes of [0, 8, 32, 40, 256, 264, 4096, 8192, 8200, 32768, 65528, 65536, 300_008]) {
        const length = bytes / Type.BYTES_PER_ELEMENT
        const room = new Type(length + 3)
        const status = world.sendrecv(patterned(Type, length, rank), next, room.subarray(1), previous, 5)
        assert.deepEqual(status, { source: previous, tag: 5, count: length, bytes })
        assertSameBytes(room.subarray(1, length + 1), patterned(Type, length, previous))
        assert.ok(!room[0] && !room[length + 1])
      }
    }
  },

  'a signalling NaN keeps its payload'() {
    const bits = Uint32Array.of(0x7f800001, 0xffc12345)
    const got = new Float32Array(2)
    world.sendrecv(new Float32Array(bits.buffer), next, got, previous)
    assertSameBytes(got, bits)
  },

  'bytes match any type'() {
    const got = new Float64Array(2)
    world.sendrecv(Buffer.from(Float64Array.of(rank, 0.5).buffer), next, got, previous)
    assert.deepEqual([...got], [previous, 0.5])
    const raw = Buffer.alloc(20)
    assert.equal(world.sendrecv(got, next, raw, previous).count, 16)
    assert.equal(raw.readDoubleLE(8), 0.5)
  },

  'random messages meet the receives that a sequential matcher picks'() {
    const message = fc.record({ tag: fc.nat(2), length: fc.constantFrom(1, 9, 2000, 2100, 20_000) })
    const round = fc.record({
      messages: fc.array(message, { minLength: 1, maxLength: 30, size: 'max' }),
      wishes: fc.array(fc.integer({ min: -1, max: 2 }), { minLength: 30, maxLength: 30 }),
      receivesFirst: fc.boolean(),
    })
    for (const { messages, wishes, receivesFirst } of fc.sample(round, { seed: 1, numRuns: 40 })) {
      const left = messages.map((each, id) => ({ ...each, id }))
      const expected = messages.map((_, i) => {
        const at = left.findIndex(({ tag }) => tag === wishes[i])
        return { wish: at < 0 ? ANY_TAG : wishes[i], ...left.splice(Math.max(at, 0), 1)[0] }
      })
      const rooms = expected.map(() => new Int32Array(20_000))
      const post = () => expected.map(({ wish }, i) => world.irecv(rooms[i], i % 3 ? previous : ANY_SOURCE, wish))
      let receives = receivesFirst && post()
      world.barrier()
      const sends = messages.map(({ tag, length }, id) => world.isend(new Int32Array(length).fill(id), next, tag))
      receives ||= post()
      waitAll(sends)
      waitAll(receives).forEach((status, i) => {
        const { tag, length, id } = expected[i]
        assert.deepEqual([status.tag, status.count, rooms[i][0], rooms[i][length - 1]], [tag, length, id, id])
      })
      world.barrier()
    }
  },

  'a wildcard receive gets each sender in its own order'() {
    if (rank > 0) for (let i = 0; i < 200; i++) world.send(Int32Array.of(rank, i), 0, i % 7)
    else {
      const seen = new Array(size).fill(0)
      const got = new Int32Array(2)
      for (let i = 0; i < 200 * (size - 1); i++) {
        const { source, tag } = world.recv(got)
        assert.deepEqual([...got, tag], [source, seen[source], seen[source]++ % 7])
      }
    }
    world.barrier()
  },

  'a synchronous send completes only once it is received'() {
    const send = world.issend(Int32Array.of(rank), next)
    for (let i = 0; i < 20; i++) assert.equal(send.test(), false)
    world.barrier()
    const got = new Int32Array(1)
    world.recv(got, previous)
    send.wait()
    assert.equal(got[0], previous)
    if (rank === 0) world.ssend(new Int32Array(0), 1, 4)
    if (rank === 1) assert.equal(world.recv(got, 0).tag, 4)
  },

  'probe describes a message and leaves it'() {
    assert.equal(world.iprobe(previous, 3), undefined)
    world.barrier()
    const send = world.isend(patterned(Float64Array, LONG + rank, 1), next, 3)
    const found = world.probe()
    assert.deepEqual(found, { source: previous, tag: 3, bytes: 8 * (LONG + previous) })
    assert.deepEqual(world.iprobe(previous), found)
    assert.equal(world.recv(new Float64Array(found.bytes / 8)).count, LONG + previous)
    send.wait()
  },

  'a matched probe keeps its message from other receives'() {
    for (const length of [1, LONG]) {
      const sends = [1, 2].map((id) => world.isend(new Int32Array(length).fill(id), next))
      const [first, second] = [new Int32Array(length), new Int32Array(length)]
      let message = length === 1 ? world.mprobe(previous) : undefined
      while (!message) message = world.improbe(previous)
      world.recv(second, previous)
      assert.equal((length === 1 ? message.recv(first) : message.irecv(first).wait()).count, length)
      assert.deepEqual([first[length - 1], second[length - 1]], [1, 2])
      assert.throws(() => message.recv(first), { code: 'ERR_REQUEST' })
      waitAll(sends)
    }
  },

  'PROC_NULL succeeds and moves nothing'() {
    const data = Int32Array.of(7)
    const nothing = { source: PROC_NULL, tag: ANY_TAG, count: 0, bytes: 0 }
    world.send(data, PROC_NULL)
    assert.deepEqual(world.recv(data, PROC_NULL), nothing)
    assert.deepEqual(world.irecv(data, PROC_NULL).wait(), nothing)
    assert.deepEqual(world.mprobe(PROC_NULL).recv(data), nothing)
    world.sendrecv(Int32Array.of(rank), next === 0 ? PROC_NULL : next, data, rank === 0 ? PROC_NULL : previous)
    assert.equal(data[0], rank === 0 ? 7 : previous)
  },

  'sendrecvReplace shifts a ring'() {
    for (const length of [3, LONG]) {
      const data = patterned(Float64Array, length, rank)
      world.sendrecvReplace(data, next, previous)
      assertSameBytes(data, patterned(Float64Array, length, previous))
    }
  },

  'a rank sends to itself'() {
    for (const length of [1, LONG]) {
      const got = new Float64Array(length)
      commSelf.sendrecv(patterned(Float64Array, length, 3), 0, got, 0)
      assertSameBytes(got, patterned(Float64Array, length, 3))
    }
  },

  '65,536 messages sent before any receive all arrive, in order'() {
    if (rank === 0) {
      const sends = Array.from({ length: 65_536 }, (_, i) => world.isend(Int32Array.of(i), 1))
      world.send(new Int32Array(0), 1, 1)
      waitAll(sends)
    } else if (rank === 1) {
      const got = new Int32Array(1)
      world.recv(got, 0, 1)
      for (let i = 0; i < 65_536; i++) {
        world.recv(got, 0, 0)
        assert.equal(got[0], i)
      }
    }
  },

  'a temporary array survives garbage collection'() {
    const send = world.isend(patterned(Float64Array, LONG, rank), next)
    collectGarbage()
    patterned(Float64Array, LONG, 99)
    world.barrier()
    const got = new Float64Array(LONG)
    world.recv(got, previous)
    send.wait()
    assertSameBytes(got, patterned(Float64Array, LONG, previous))
  },

  'a request outlives its communicator'() {
    const comm = world.dup()
    const got = new Float64Array(LONG)
    const requests = [comm.irecv(got, previous), comm.isend(patterned(Float64Array, LONG, rank), next)]
    comm.free()
    waitAll(requests)
    assertSameBytes(got, patterned(Float64Array, LONG, previous))
  },
}
