import { getHeapStatistics } from 'node:v8'
import { SUM, world } from 'tsmpi'
import { spreadOf } from '../harness/measure.ts'
import { warmUp } from '../harness/warm-up.ts'

const CALLS = 5000
const [mine, result, gathered] = [new Float64Array(2), new Float64Array(2), new Float64Array(4)]
const partner = 1 - world.rank

const STEPS = {
  'send and recv'() {
    world.send(mine, partner)
    world.recv(result, partner)
  },
  bcast: () => world.bcast(mine),
  allreduce: () => world.allreduce(mine, result, SUM),
  allgather: () => world.allgather(mine, gathered),
}

/** Bytes of heap a call. The median passes over the batches that a collection or a compilation falls in. */
export default function allocation(name: keyof typeof STEPS): number {
  warmUp()
  const step = STEPS[name]
  const batches = Array.from({ length: 101 }, () => {
    const before = getHeapStatistics().used_heap_size
    for (let call = 0; call < CALLS; call++) step()
    return getHeapStatistics().used_heap_size - before
  })
  return Math.round(spreadOf(batches.filter((bytes) => bytes >= 0)).median / CALLS)
}
