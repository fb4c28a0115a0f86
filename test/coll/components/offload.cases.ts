// Ranks 1 and 3 have an accelerator, where the machine has one. A component beneath it stands for a slow host.
import assert from 'node:assert/strict'
import { IN_PLACE, MAX, measureOffload, Op, registerOpComponent, SUM, world } from 'tsmpi'

const { rank, size } = world
export const ranks = [3, 5]
export const mca = {
  op_opencl_ranks: '1,3',
  op_opencl_min_bytes: 0,
  op_cuda_ranks: '1,3',
  op_cuda_min_bytes: 0,
  coll_offload_min_bytes: '4k',
}

const LENGTH = 10_007
const mine = Int32Array.from({ length: LENGTH }, (_, i) => i * (rank + 1))
const sums = mine.map((_, i) => (i * size * (size + 1)) / 2)
const WORKERS = [1, 3].filter((each) => each < size)
const RATES = [10, 9000, 10, 8000, 10].join()

const calls = { all: 0, onHost: 0 }
let hostMilliseconds = 0

function counter(name, priority, count) {
  const offer = (_, beneath) => ({
    reduce(operands) {
      count()
      beneath(operands)
    },
  })
  registerOpComponent({ name, priority, offer })
}

counter('all', 99, () => calls.all++)
counter('host', 50, () => {
  calls.onHost++
  hostMilliseconds += 1e6
})

function configured(comm, settings) {
  const copy = comm.dup()
  copy.configure(settings)
  return copy
}

const explain = (comm, op = SUM, data = mine) => comm.explain('allreduce', data, data.slice(), op)

export const cases = {
  'only the fastest ranks do arithmetic, in every form'() {
    const comm = configured(world, { coll_offload_rates: RATES })
    assert.match(explain(comm).reason, new RegExp(`to ranks? ${WORKERS.join(', ')} is`))
    calls.all = 0
    const [result, inPlace] = [new Int32Array(LENGTH), mine.slice()]
    comm.allreduce(mine, result, SUM)
    comm.allreduce(IN_PLACE, inPlace, SUM)
    assert.deepEqual([result, inPlace], [sums, sums])
    for (let root = 0; root < size; root++) {
      comm.reduce(mine, rank === root ? result.fill(0) : null, SUM, root)
      inPlace.set(mine)
      comm.reduce(rank === root ? IN_PLACE : mine, inPlace, SUM, root)
      assert.deepEqual([result, inPlace], [sums, rank === root ? sums : mine])
    }
    assert.equal(calls.all > 0, WORKERS.includes(rank))
    comm.iallreduce(mine, result.fill(0), SUM).wait()
    assert.deepEqual(result, sums)
  },

  'rates follow world ranks into a new communicator'() {
    const reversed = configured(world, { coll_offload_rates: '9000,10,10,10,10' }).split(0, -rank)
    assert.match(explain(reversed).reason, new RegExp(`to rank ${size - 1} is`))
  },

  'it declines where it would not pay'() {
    const paying = configured(world, { coll_offload_rates: `SUM:int32=${RATES}` })
    assert.equal(explain(paying).component, 'offload')
    for (const choice of [
      explain(world),
      explain(paying, MAX),
      explain(paying, SUM, mine.subarray(0, 1000)),
      explain(
        configured(world, { coll_offload_rates: RATES }),
        Op.create(() => {}),
      ),
      explain(configured(world, { coll_offload_rates: '900,1000,950,1000,900' })),
      explain(configured(world, { coll_offload_rates: RATES, coll_offload_link_rate: 1 })),
      explain(configured(world, { coll_offload_rates: '10,9000' })),
    ]) {
      assert.notEqual(choice.component, 'offload')
    }
  },

  'wrong rates are refused'() {
    for (const rates of ['fast', '1,,2', 'SUM:double=1,2', 'BAND:float32=1,2']) {
      assert.throws(() => world.configure({ coll_offload_rates: rates }), { code: 'ERR_ARG', message: /must be like/ })
    }
  },

  'measuring finds the ranks that have an accelerator'() {
    const comm = world.dup()
    // Only the host's arithmetic moves this clock.
    performance.now = () => hostMilliseconds
    calls.onHost = 0
    const settings = measureOffload(comm, SUM, 'int32')
    delete performance.now
    const accelerated = comm.values.allgather(calls.onHost === 0).flatMap((yes, each) => (yes ? [each] : []))
    if (accelerated.length === 0 && !process.env.CI) return assert.notEqual(explain(comm).component, 'offload')
    assert.deepEqual(accelerated, WORKERS)
    assert.match(explain(comm).reason, new RegExp(`to ranks? ${WORKERS.join(', ')} is`))
    assert.deepEqual(explain(configured(world, settings)), explain(comm))
    calls.onHost = 0
    const result = new Int32Array(LENGTH)
    comm.allreduce(mine, result, SUM)
    assert.deepEqual([result, calls.onHost], [sums, 0])
  },
}
