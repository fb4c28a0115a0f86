import assert from 'node:assert/strict'
import { blocks, Datatype, FLOAT64, IN_PLACE, SUM, startAll, view, waitAll, world, wtime } from 'tsmpi'
import { pause } from '../support/assertions.ts'
import { COLLECTIVES, callAs, exercise, FORMS, hasRoot, isReduction, MATRIX_PRODUCT } from './exercise.ts'

export const ranks = [1, 2, 4, 5]

const { rank, size } = world
const everyRank = Array.from({ length: size }, (_, each) => each)
const onThreads = () => world.explain('barrier').component !== 'native'

/** The default components, and on threads each of those beneath them too. */
function eachStack(body) {
  for (const coll of onThreads() ? ['', '^sm', 'basic'] : ['']) {
    const comm = world.dup()
    comm.configure({ coll })
    body(comm)
    comm.free()
  }
}

function inEveryForm(collective) {
  eachStack((comm) => {
    let root = 0
    const run = (options) => exercise(comm, collective, { root: hasRoot(collective) ? root++ % size : 0, ...options })
    for (const form of FORMS) for (const options of [{ count: 0 }, {}, { inPlace: true }]) run({ form, ...options })
    // Long enough to pass the sizes at which engines and components change their ways.
    for (const options of [{}, { inPlace: true }, { form: 'persistent', inPlace: size % 2 === 0 }])
      run({ count: 2100, ...options })
  })
}

export const cases = {
  ...Object.fromEntries(
    COLLECTIVES.map((collective) => [`${collective}, in every form, in place or not`, () => inEveryForm(collective)]),
  ),

  'a matrix product is taken in rank order, in every reduction and form, with every root'() {
    eachStack((comm) => {
      for (const collective of COLLECTIVES.filter(isReduction)) {
        for (const root of hasRoot(collective) ? everyRank : [0]) {
          for (const [index, form] of FORMS.entries())
            exercise(comm, collective, { form, root, op: MATRIX_PRODUCT, inPlace: (index + root) % 2 === 1 })
          exercise(comm, collective, { root, op: MATRIX_PRODUCT, count: 2100 })
        }
      }
    })
  },

  'no rank leaves a barrier before the last has entered'() {
    eachStack((comm) => {
      for (const [index, form] of FORMS.entries()) {
        if (rank === index % size) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5)
        const entered = wtime()
        callAs(form, comm, 'barrier', [])
        const left = wtime()
        assert.ok(left >= Math.max(...world.values.allgather(entered)))
      }
    })
  },

  'an iallreduce of two doubles in place equals the blocking call'() {
    eachStack((comm) => {
      const [blocking, deferred] = [0, 1].map(() => Float64Array.of(rank + 0.25, 2 ** rank))
      comm.allreduce(IN_PLACE, blocking, SUM)
      comm.iallreduce(IN_PLACE, deferred, SUM).wait()
      assert.deepEqual([...blocking], [(size * (size - 1)) / 2 + size / 4, 2 ** size - 1])
      assert.deepEqual(deferred, blocking)
    })
  },

  'an alltoallv in place ends where own blocks are empty and one rank has nothing'() {
    eachStack((comm) => {
      for (const form of FORMS.slice(0, 2)) {
        const counts = everyRank.map((peer) => Number(peer !== rank && peer !== 0 && rank !== 0))
        const partners = everyRank.filter((peer) => counts[peer] > 0)
        const data = new Int32Array(partners.length).fill(rank)
        callAs(form, comm, 'alltoallv', [IN_PLACE, blocks(data, counts)])
        assert.deepEqual([...data], partners)
      }
    })
  },

  'arguments that matter only at the root are ignored elsewhere'() {
    const root = size - 1
    const atRoot = (value) => (rank === root ? value : 'nonsense')
    const ones = everyRank.map(() => 1)
    for (const form of FORMS) {
      const [mine, all] = [Int32Array.of(rank), new Int32Array(size)]
      callAs(form, world, 'gather', [mine, atRoot(all), root])
      callAs(form, world, 'scatterv', [atRoot(blocks(all, ones)), mine.fill(-1), root])
      callAs(form, world, 'gatherv', [mine, atRoot(blocks(all.fill(-1), ones)), root])
      callAs(form, world, 'scatter', [atRoot(all), mine.fill(-1), root])
      callAs(form, world, 'reduce', [mine, atRoot(all.subarray(0, 1)), SUM, root])
      assert.deepEqual([mine[0], all[0]], [rank, rank === root ? (size * root) / 2 : -1])
    }
  },

  'a blocking collective may come between the start of another and its wait'() {
    eachStack((comm) => {
      for (const length of [1, 20_000]) {
        const [first, second] = [1, 2].map((value) => new Float64Array(length).fill(value))
        const request = comm.iallreduce(IN_PLACE, first, SUM)
        comm.allreduce(IN_PLACE, second, SUM)
        request.wait()
        assert.ok(first.every((value) => value === size) && second.every((value) => value === 2 * size))
      }
    })
  },

  'collectives in flight may be waited for in any order'() {
    eachStack((comm) => {
      const data = everyRank.map((root) => new Int32Array(9000).fill(rank === root ? root + 1 : 0))
      const requests = everyRank.map((root) => comm.ibcast(data[root], root))
      for (const request of rank % 2 ? requests : requests.toReversed()) request.wait()
      assert.ok(data.every((array, root) => array.every((value) => value === root + 1)))
    })
  },

  'a communicator may be made while a collective of several rounds is in flight'() {
    eachStack((comm) => {
      const data = new Float64Array(20_000).fill(1)
      if (rank > 0) pause(5)
      const request = comm.iallreduce(IN_PLACE, data, SUM)
      if (rank > 0) request.wait()
      comm.dup().free()
      request.wait()
      assert.ok(data.every((value) => value === size))
    })
  },

  'persistent collectives may be started in any order'() {
    eachStack((comm) => {
      const data = [1, 2].map((value) => new Float64Array(3).fill(value))
      const requests = data.map((array) => comm.allreduceInit(IN_PLACE, array, SUM))
      startAll(rank % 2 ? requests : requests.toReversed())
      waitAll(requests)
      assert.deepEqual([data[0][0], data[1][0]], [size, 2 * size])
    })
  },

  'a collective in flight advances during a constructor, even with the native component left out'() {
    const comm = world.dup()
    comm.configure({ coll: '^native' })
    const data = new Float64Array(20_000).fill(1)
    const request = comm.iallreduce(IN_PLACE, data, SUM)
    if (rank > 0) request.wait()
    world.dup().free()
    request.wait()
    assert.ok(data.every((value) => value === size))
    comm.free()
  },

  'the barriers that sync adds leave the buffers alone'() {
    const comm = world.dup()
    comm.configure({ coll_sync_barrier_before: 1, coll_sync_barrier_after: 1 })
    const data = Int32Array.of(rank + 71, rank + 72)
    comm.bcast(data)
    assert.deepEqual([...data], [71, 72])
    comm.free()
  },

  'ranks may send to an allgatherv in datatypes of different sizes'() {
    for (const count of [4, 33, 600, 5000]) {
      const mine = new Float64Array(2 * count).fill(rank)
      const all = new Float64Array(size * count)
      const send = rank === 0 ? view(mine, Datatype.vector(count, 1, 2, FLOAT64), 1) : mine.subarray(count)
      world.allgatherv(
        send,
        blocks(
          all,
          everyRank.map(() => count),
        ),
      )
      assert.ok(all.every((value, i) => value === Math.floor(i / count)))
    }
  },
}
