import assert from 'node:assert/strict'
import { blocks, FLOAT64, IN_PLACE, PROC_NULL, SUM, view, waitAll, world } from 'tsmpi'

export const ranks = [4]

const FORMS = [
  (name, ...args) => world[name](...args),
  (name, ...args) => world[`i${name}`](...args).wait(),
  (name, ...args) => {
    const request = world[`${name}Init`](...args)
    request.start()
    request.wait()
  },
]

export const cases = {
  'a rank with no data at all takes part like the others'() {
    const { rank } = world
    for (const call of FORMS) {
      for (const empty of [0, 1, 3]) {
        const counts = [0, 1, 2, 3].map((peer) => (rank === empty || peer === empty ? 0 : 2))
        const expected = counts.flatMap((count, peer) => Array(count).fill(peer))
        const mine = () => new Int32Array(expected.length).fill(rank)
        const pieces = (array) =>
          counts.map((count, peer) => array.subarray(peer > empty ? 2 * peer - 2 : 2 * peer).subarray(0, count))
        for (const [name, cut] of [
          ['alltoallv', (array) => blocks(array, counts)],
          ['alltoallw', pieces],
        ]) {
          for (const inPlace of [true, false]) {
            const data = mine()
            call(name, inPlace ? IN_PLACE : cut(mine()), cut(data))
            assert.deepEqual([...data], expected)
            const total = Int32Array.of(1)
            call('allreduce', IN_PLACE, total, SUM)
            assert.equal(total[0], 4)
          }
        }
      }
    }
  },

  'an exchange in place keeps long blocks apart, whichever pairs of ranks have none'() {
    const { rank, size } = world
    const LENGTH = 4096
    const peers = [...Array(size).keys()]
    for (let pattern = 0; pattern < 2 ** size; pattern++) {
      const counts = peers.map((peer) => ((pattern >> ((rank + peer) % size)) & 1) * LENGTH)
      const starts = peers.map((peer) => peer * LENGTH)
      const filled = (value) => new Int32Array(size * LENGTH).map((_, i) => value(Math.floor(i / LENGTH)))
      const expected = filled((peer) => (counts[peer] > 0 ? 10 * peer + rank : 10 * rank + peer))
      for (const call of FORMS) {
        const [v, w] = [0, 1].map(() => filled((peer) => 10 * rank + peer))
        call('alltoallv', IN_PLACE, blocks(v, counts, starts))
        call(
          'alltoallw',
          IN_PLACE,
          starts.map((start, peer) => w.subarray(start, start + counts[peer])),
        )
        assert.deepEqual(
          [v, w].map((array) => array.findIndex((value, i) => value !== expected[i])),
          [-1, -1],
        )
      }
    }
  },

  'calls in flight may fill different blocks of one strided buffer'() {
    const { rank, size } = world
    const peers = [...Array(size).keys()]
    const ones = peers.map(() => 1)
    for (const name of ['iallgatherv', 'ialltoallv', 'igatherv']) {
      const data = new Float64Array(6 * size)
      const strided = view(data, FLOAT64.resized(0, 16), 3 * size)
      const requests = [0, 1].map((turn) => {
        const mine = new Float64Array(name === 'ialltoallv' ? size : 1).fill(10 * rank + turn + 1)
        const places = blocks(
          strided,
          ones,
          peers.map((peer) => 3 * peer + turn),
        )
        return world[name](name === 'ialltoallv' ? blocks(mine, ones) : mine, places)
      })
      for (const peer of peers) data[6 * peer + 4] = -1
      waitAll(requests)
      const expected = peers.flatMap((peer) => [10 * peer + 1, 0, 10 * peer + 2, 0, -1, 0])
      if (name !== 'igatherv' || rank === 0) assert.deepEqual([...data], expected)
    }
  },

  'a block from beyond the edge of a grid may be written while the call is in flight'() {
    const line = world.createCart([world.size])
    const { source, dest } = line.shift(0, 1)
    const data = new Float64Array(4)
    const request = line.ineighborAllgather(Float64Array.of(line.rank), view(data, FLOAT64.resized(0, 16), 2))
    if (source === PROC_NULL) data[0] = PROC_NULL
    if (dest === PROC_NULL) data[2] = PROC_NULL
    request.wait()
    assert.deepEqual([...data], [source, 0, dest, 0])
    line.free()
  },

  'reduceScatter in place moves a block that holds a NaN over its own start'() {
    for (const length of [16, 5000]) {
      for (const stride of [1, 2]) {
        const counts = [1, length, 3000, 1000]
        const total = 1 + length + 4000
        const input = (item) => (item === length - 2 ? Number.NaN : item)
        const data = Float64Array.from({ length: total * stride }, (_, at) => input(at / stride))
        const buffer = stride === 1 ? data : view(data, FLOAT64.resized(0, 8 * stride), total)
        world.reduceScatter(IN_PLACE, blocks(buffer, counts), SUM)
        const first = [0, 1, 1 + length, 3001 + length][world.rank]
        for (let item = 0; item < counts[world.rank]; item++) assert.equal(data[item * stride], 4 * input(first + item))
      }
    }
  },
}
