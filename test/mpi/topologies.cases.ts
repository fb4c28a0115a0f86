import assert from 'node:assert/strict'
import { blocks, commSelf, dimsCreate, PROC_NULL, SUM, world } from 'tsmpi'

export const ranks = [1, 2, 4, 6]

const { rank, size } = world
const UNTOUCHED = -1
const range = (n) => Array.from({ length: n }, (_, i) => i)
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0)

/** Every place in a grid, in rank order. */
const placesOf = (dims) => dims.reduce((all, n) => all.flatMap((head) => range(n).map((i) => [...head, i])), [[]])

function rankAt(dims, periods, place) {
  const wrapped = place.map((x, dim) => (periods[dim] ? (x + 8 * dims[dim]) % dims[dim] : x))
  const found = placesOf(dims).findIndex((each) => String(each) === String(wrapped))
  return found < 0 ? PROC_NULL : found
}

function moved(dims, periods, from, dim, by) {
  const place = placesOf(dims)[from]
  return rankAt(dims, periods, place.with(dim, place[dim] + by))
}

const FORMS = {
  blocking: (comm, name, ...args) => comm[name](...args),
  nonblocking: (comm, name, ...args) => comm[`i${name}`](...args).wait(),
  persistent(comm, name, ...args) {
    const request = comm[`${name}Init`](...args)
    for (let time = 0; time < 2; time++) {
      request.start()
      request.wait()
    }
  },
}

/** `origins[i]` is the rank and the send block that receive block `i` comes from. */
function checkCollectives(comm, outDegree, origins, label) {
  const data = (from, block, length) => range(length).map((i) => 10000 * from + 100 * block + (i % 100))
  const expected = (blockOf, lengthOf) =>
    origins.map(([from, block]) =>
      from === PROC_NULL
        ? Array(lengthOf(0, block)).fill(UNTOUCHED)
        : data(from, blockOf(block), lengthOf(from, block)),
    )
  const outgoing = (lengthOf) => range(outDegree).map((block) => data(rank, block, lengthOf(rank, block)))
  const join = (pieces) => Int32Array.from(pieces.flat())
  const cut = (array, pieces) =>
    blocks(
      array,
      pieces.map((piece) => piece.length),
    )
  const [first, same] = [() => 0, (block) => block]
  const uneven = (from, block) => (from + block) % 3

  for (const [form, call] of Object.entries(FORMS)) {
    const check = (name, send, wanted, wrap = (recv, _) => recv) => {
      const recv = join(wanted).fill(UNTOUCHED)
      call(comm, name, send, wrap(recv, wanted))
      assert.deepEqual(recv, join(wanted), `${form} ${name} on ${label}`)
    }
    for (const length of [2, 5000]) {
      const even = () => length
      check('neighborAllgather', join([data(rank, 0, length)]), expected(first, even))
      check('neighborAlltoall', join(outgoing(even)), expected(same, even))
    }
    const byRank = (from) => from % 3
    check('neighborAllgatherv', join([data(rank, 0, byRank(rank))]), expected(first, byRank), cut)
    check('neighborAlltoallv', cut(join(outgoing(uneven)), outgoing(uneven)), expected(same, uneven), cut)
    const apart = (recv, pieces) => {
      const startOf = (block) => pieces.slice(0, block).flat().length
      return pieces.map((_, block) => recv.subarray(startOf(block), startOf(block + 1)))
    }
    const sends = outgoing(uneven).map((piece) => join([piece]))
    check('neighborAlltoallw', sends, expected(same, uneven), apart)
  }
}

function checkGrid(dims, periods) {
  const cart = world.createCart(dims, { periods })
  const origins = range(2 * dims.length).map((i) => [moved(dims, periods, rank, i >> 1, i & 1 ? 1 : -1), i ^ 1])
  checkCollectives(cart, origins.length, origins, `[${dims}] with periods [${periods}]`)
  cart.free()
}

function checkGraph(destinationsOf) {
  const origins = range(size).flatMap((from) =>
    destinationsOf(from).flatMap((to, block) => (to === rank ? [[from, block]] : [])),
  )
  const edges = { sources: origins.map(([from]) => from), destinations: destinationsOf(rank) }
  const graph = world.createGraph(edges)
  assert.deepEqual({ sources: graph.sources, destinations: graph.destinations }, edges)
  checkCollectives(graph, edges.destinations.length, origins, String(destinationsOf))
  graph.free()
}

export const cases = {
  'coordinates, ranks and shifts follow row-major order'() {
    const dims = dimsCreate(size, [0, 0, 0])
    const periods = [false, true, true]
    const cart = world.createCart(dims, { periods })
    assert.deepEqual([cart.rank, cart.dims, cart.periods, cart.coords], [rank, dims, periods, placesOf(dims)[rank]])
    for (const [each, place] of placesOf(dims).entries()) {
      assert.deepEqual(cart.coordsOf(each), place)
      assert.equal(cart.rankOf([place[0], place[1] - 3 * dims[1], place[2] + dims[2]]), each)
    }
    for (const dim of range(3)) {
      for (const by of [-4, -1, 0, 1, 2]) {
        const [source, dest] = [-by, by].map((step) => moved(dims, periods, rank, dim, step))
        assert.deepEqual(cart.shift(dim, by), { source, dest })
      }
    }
    assert.deepEqual(cart.dup().coords, cart.coords)
    assert.throws(() => cart.split(0).coords, { code: 'ERR_TOPOLOGY' })
  },

  'sub gives the grids of the kept dimensions'() {
    const dims = dimsCreate(size, [0, 1, 0])
    const cart = world.createCart(dims, { periods: [true, false, false] })
    for (const mask of range(8)) {
      const keep = range(3).map((dim) => Boolean(mask & (1 << dim)))
      const kept = (list) => list.filter((_, dim) => keep[dim])
      const sub = cart.sub(keep)
      assert.deepEqual([sub.dims, sub.periods, sub.coords], [dims, cart.periods, cart.coords].map(kept))
      const fellows = range(size).filter((r) => placesOf(dims)[r].every((x, d) => keep[d] || x === cart.coords[d]))
      const total = new Int32Array(1)
      sub.allreduce(Int32Array.of(rank), total, SUM)
      assert.deepEqual([sub.size, sub.rank, total[0]], [fellows.length, fellows.indexOf(rank), sum(fellows)])
      sub.free()
    }
  },

  'beyond an edge, receive blocks stay as they were'() {
    checkGrid([size], [false])
    checkGrid(dimsCreate(size, [0, 0]), [false, false])
  },

  'in a periodic dimension, even of 1 or 2 ranks, send block s lands in receive block s XOR 1'() {
    checkGrid([size], [true])
    checkGrid(dimsCreate(size, [0, 0, 1]), [true, true, true])
    checkGrid(dimsCreate(size, [1, 0, 0]), [true, false, true])
  },

  'graphs may be directed, and have loops, repeated edges and ranks without any'() {
    checkGraph((from) => [(from + 1) % size])
    checkGraph((from) => (from === 0 ? range(size).slice(1).reverse() : []))
    checkGraph((from) => (from % 3 === 2 ? [] : [from, (from + 1) % size, 0, (from + 1) % size]))
    checkGraph(() => [])
  },

  'an edge that only one end lists is refused on every rank'() {
    const edges = { sources: [], destinations: rank === 0 ? [size - 1] : [] }
    assert.throws(() => world.createGraph(edges), { code: 'ERR_TOPOLOGY', message: new RegExp(`rank ${size - 1}`) })
  },

  'wrong arguments are refused'() {
    const line = commSelf.createCart([1])
    const ring = commSelf.createCart([1], { periods: [true] })
    for (const [code, call] of [
      ['ERR_DIMS', () => world.createCart([size + 1])],
      ['ERR_DIMS', () => world.createCart([0, 0])],
      ['ERR_DIMS', () => world.createCart([size], { periods: [true, true] })],
      ['ERR_ARG', () => world.createCart([size], { periodic: [true] })],
      ['ERR_ARG', () => world.createCart([size], [true])],
      ['ERR_ARG', () => world.createCart(size)],
      ['ERR_ARG', () => world.createGraph({ sources: [] })],
      ['ERR_RANK', () => world.createGraph({ sources: [size], destinations: [] })],
      ['ERR_TOPOLOGY', () => world.shift(0, 1)],
      ['ERR_TOPOLOGY', () => world.neighborAllgather(new Int32Array(1), new Int32Array(2))],
      ['ERR_ARG', () => line.rankOf([1])],
      ['ERR_ARG', () => line.rankOf([0, 0])],
      ['ERR_RANK', () => line.coordsOf(1)],
      ['ERR_DIMS', () => line.shift(1, 1)],
      ['ERR_DIMS', () => line.sub([])],
      ['ERR_COUNT', () => ring.neighborAllgather(new Int32Array(1), new Int32Array(1))],
      ['ERR_COUNT', () => ring.neighborAlltoall(new Int32Array(3), new Int32Array(3))],
      ['ERR_COUNT', () => ring.neighborAlltoall(new Int32Array(2), new Int32Array(4))],
      ['ERR_TYPE', () => ring.neighborAlltoall(new Int32Array(2), new Float32Array(2))],
    ] as const) {
      assert.throws(call, { code }, String(call))
    }
  },

  'a graph may be made from a grid'() {
    const grid = world.createCart([size])
    const graph = grid.createGraph({ sources: [(rank + 1) % size], destinations: [(rank + size - 1) % size] })
    const got = new Int32Array(1)
    graph.ineighborAlltoallw([Int32Array.of(rank)], [got]).wait()
    assert.equal(got[0], (rank + 1) % size)
    for (const comm of [graph, grid]) comm.free()
  },
}
