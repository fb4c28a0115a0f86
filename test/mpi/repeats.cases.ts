// A call that is made again and again is remembered. Each case goes on long enough for that, and then changes something.
import assert from 'node:assert/strict'
import { setImmediate } from 'node:timers/promises'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { ANY_SOURCE, blocks, IN_PLACE, MAX, SUM, span, waitAll, world } from 'tsmpi'

export const ranks = [2, 3]

const { rank, size } = world
const ROUNDS = 60
const next = (rank + 1) % size
const previous = (rank + size - 1) % size
const everyRank = (of) => Array.from({ length: size }, (_, each) => of(each))
const total = (of) => everyRank(of).reduce((a, b) => a + b)

const FORMS = [(name, ...args) => world[name](...args), (name, ...args) => world[`i${name}`](...args).wait()]

export const cases = {
  'a repeated call follows its arrays, its operation and its root'() {
    for (const call of FORMS) {
      const arrays = [0, 1, 2].map(() => new Int32Array(3))
      for (let round = 0; round < 4 * ROUNDS; round++) {
        const [input, output] = [arrays[round % 2], arrays[2]]
        const op = round % 3 === 0 ? MAX : SUM
        call('allreduce', input.fill(round + rank), output, op)
        assert.equal(output[2], op === MAX ? round + size - 1 : total((each) => round + each))
        call('bcast', input.fill(rank), round % size)
        assert.equal(input[2], round % size)
        call('allreduce', IN_PLACE, output.fill(1), SUM)
        assert.equal(output[0], size)
      }
    }
  },

  'counts and displacements are read at each call'() {
    for (const call of FORMS) {
      const [mine, all] = [Float64Array.of(rank + 1), new Float64Array(2 * size)]
      const [counts, starts] = [everyRank(() => 1), Int32Array.from(everyRank((each) => each))]
      const cut = blocks(all, counts, starts)
      for (let round = 0; round < ROUNDS; round++) call('allgatherv', mine, cut)
      starts.set(everyRank((each) => 2 * size - 1 - each))
      all.fill(0)
      call('allgatherv', mine, cut)
      assert.deepEqual([...all], [...everyRank(() => 0), ...everyRank((each) => size - each)])
      counts[rank] = 0
      assert.throws(() => call('allgatherv', mine, cut), { code: 'ERR_COUNT' })
    }
  },

  'a list of buffers is read at each call'() {
    for (const call of FORMS) {
      const [sends, recvs] = [everyRank(() => Int16Array.of(rank)), everyRank(() => new Int16Array(1))]
      for (let round = 0; round < ROUNDS; round++) call('alltoallw', sends, recvs)
      sends[next] = Int16Array.of(100 + rank)
      call('alltoallw', sends, recvs)
      assert.deepEqual(
        recvs.map(([value]) => value),
        everyRank((each) => (each === previous ? 100 + each : each)),
      )
    }
  },

  'an array that is transferred away or resized is noticed'() {
    const [plain, part] = [new Float64Array(20), new Float64Array(20)]
    const growing = new Float64Array(new ArrayBuffer(8, { maxByteLength: 16 }))
    const joined = span(part)
    for (let round = 0; round < ROUNDS; round++) {
      for (const buffer of [plain, joined]) {
        for (const call of FORMS) call('bcast', buffer)
        waitAll([world.isend(buffer, next), world.irecv(new Float64Array(20), previous)])
      }
      world.allreduce(IN_PLACE, growing, MAX)
    }
    structuredClone(0, { transfer: [plain.buffer, part.buffer] })
    for (const buffer of [plain, joined]) {
      for (const call of FORMS) assert.throws(() => call('bcast', buffer), { code: 'ERR_BUFFER' })
      assert.throws(() => world.isend(buffer, next), { code: 'ERR_BUFFER' })
    }
    growing.buffer.resize(16)
    world.allreduce(IN_PLACE, growing.fill(1), SUM)
    assert.deepEqual([...growing], [size, size])
  },

  'an array that grows with its shared buffer is used whole'() {
    for (const call of FORMS) {
      const growing = new Float64Array(new SharedArrayBuffer(8, { maxByteLength: 16 }))
      for (let round = 0; round < ROUNDS; round++) call('allreduce', IN_PLACE, growing, SUM)
      growing.buffer.grow(16)
      call('allreduce', IN_PLACE, growing.fill(1), SUM)
      assert.deepEqual([...growing], [size, size])
    }
  },

  'many requests on one send buffer are in flight at once'() {
    const mine = Float64Array.of(rank + 1)
    const results = Array.from({ length: ROUNDS }, () => new Float64Array(1))
    waitAll(results.map((result) => world.iexscan(mine, rank === 0 ? null : result, SUM)).reverse())
    for (const [value] of results) assert.equal(value, (rank * (rank + 1)) / 2)
    const sends = results.map(() => world.isend(mine, next, 5))
    for (const result of results) assert.equal(world.recv(result, ANY_SOURCE, 5).source, previous)
    waitAll(sends)
    for (const [value] of results) assert.equal(value, previous + 1)
  },

  async 'buffers that completed calls had are let go, but for a few'() {
    setFlagsFromString('--expose-gc')
    const window = world.allocateWindow(Float64Array, 16)
    const used = []
    const fresh = () => {
      const array = new Float64Array(16)
      used.push(new WeakRef(array))
      return array
    }
    window.lockAll()
    for (let round = 0; round < 200; round++) {
      window.rget(fresh(), rank).wait()
      waitAll([world.irecv(fresh(), rank), world.isend(fresh(), rank)])
    }
    await setImmediate()
    runInNewContext('gc')()
    assert.ok(used.filter((array) => array.deref()).length < 60)
    window.unlockAll()
    window.free()
  },

  async 'awaits that keep completing at once still let timers run'() {
    const [mine, all] = [new Int32Array(1), new Int32Array(1)]
    setTimeout(() => mine.fill(1), 5)
    while (all[0] < size) await world.iallreduce(mine.slice(), all, SUM)
    assert.equal(all[0], size)
  },
}
