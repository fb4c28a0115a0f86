// Collectives for ranks that share memory. Nothing is relayed: a rank takes what it needs from the rank that has it,
// out of the message if it is short, and else out of that rank's own array.
import type { Context } from '../../engine/engine.ts'
import { declareSetting } from '../../mca/settings.ts'
import { range } from '../../numbers.ts'
import * as allgather from '../algorithms/allgather.ts'
import * as alltoall from '../algorithms/alltoall.ts'
import { down } from '../algorithms/bcast.ts'
import * as gather from '../algorithms/gather.ts'
import { others } from '../algorithms/ranks.ts'
import * as scatter from '../algorithms/scatter.ts'
import { flat } from '../algorithms/trees.ts'
import type { Call, Collective } from '../call.ts'
import type { Choice, Chooser, CollComponent, Runner } from '../component.ts'
import { ScheduleRunner } from '../executor.ts'
import { NOTHING, type Piece } from '../schedule.ts'
import { type Algorithm, buildSchedule, DEFAULT_PARAMETERS, type Shape } from '../shape.ts'
import { SlicedReduction } from './sm-slices.ts'

const maxRanks = declareSetting('coll_sm_max_ranks', {
  type: 'integer',
  default: 16,
  help: 'The most ranks among which sm exchanges directly; more take trees, except for long reductions',
})

const sliceLimit = declareSetting('coll_sm_slice_limit', {
  type: 'integer',
  default: 4096,
  help: "The bytes for each rank from which sm splits a reduction into slices, read from the peers' arrays",
})

/** Each rank gets the inputs that `counts(source, dest)` for it, and folds them in rank order. */
function folding(counts: (source: number, dest: number, shape: Shape) => boolean, byBlock = false): Algorithm {
  return (shape, schedule) => {
    const { rank, size, send, recv, sendBlock } = shape
    const inputFor = (dest: number): Piece => (byBlock ? sendBlock(dest) : send)
    const own = inputFor(rank)
    const inputs = range(size).map((source) =>
      counts(source, rank, shape) ? (source === rank ? own : schedule.scratch(own.bytes)) : undefined,
    )
    const peers = others(rank, size)
    for (const dest of peers) if (counts(rank, dest, shape)) schedule.send(inputFor(dest), dest)
    for (const source of peers.toReversed()) if (inputs[source]) schedule.receive(inputs[source], source)
    schedule.wait()
    const [first, ...rest] = inputs.filter((input) => input !== undefined)
    if (first && rest.length === 0) schedule.copy(first, recv)
    const partial = rest.length > 1 ? schedule.scratch(own.bytes) : NOTHING
    rest.forEach((input, i) => {
      schedule.reduce(i === 0 ? first : partial, input, i === rest.length - 1 ? recv : partial)
    })
  }
}

/** Each sends everything in its first round. */
const FLAT: Partial<Record<Collective, Algorithm>> = {
  barrier: (shape, schedule) => allgather.direct({ ...shape, send: NOTHING, recvBlock: () => NOTHING }, schedule),
  bcast: down(flat),
  gather: gather.linear,
  gatherv: gather.linear,
  scatter: scatter.atOnce,
  scatterv: scatter.atOnce,
  allgather: allgather.direct,
  allgatherv: allgather.direct,
  alltoall: alltoall.linear,
  alltoallv: alltoall.linear,
  alltoallw: alltoall.linear,
  allreduce: folding(() => true),
  reduce: folding((_, dest, { root }) => dest === root),
  scan: folding((source, dest) => source <= dest),
  exscan: folding((source, dest) => source < dest),
  reduceScatter: folding(() => true, true),
  reduceScatterBlock: folding(() => true, true),
}

function direct(algorithm: string, reason: string, prepare: (context: Context) => Runner, build?: Algorithm): Choice {
  return { component: 'sm', algorithm, reason, direct: true, prepare, build }
}

export const sm: CollComponent = {
  name: 'sm',
  priority: 60,
  offer({ size, settings, sharesMemory }) {
    if (!sharesMemory || size < 2) return undefined
    const flatRanks = settings.get(maxRanks)
    const sliceBytes = settings.get(sliceLimit) * size
    const flatReason = `the ${size} ranks share memory, and coll_sm_max_ranks is ${flatRanks}`
    const chooser =
      (build: Algorithm): Chooser =>
      (call: Call, beneath) => {
        if (call.blocking && call.reducer !== undefined && call.bytes >= sliceBytes) {
          const reason = `the ranks share memory, and ${call.bytes} bytes give each a slice of coll_sm_slice_limit or more`
          return direct('slices', reason, (on) => new SlicedReduction(on, call))
        }
        if (size > flatRanks || (call.reducer !== undefined && size > 2 && call.bytes >= sliceBytes))
          return beneath(call)
        const prepare = (on: Context) =>
          new ScheduleRunner(on, call, buildSchedule(build, call, on.rank, size, DEFAULT_PARAMETERS), true)
        return direct('flat', flatReason, prepare, build)
      }
    return Object.fromEntries(Object.entries(FLAT).map(([collective, build]) => [collective, chooser(build)]))
  },
}
