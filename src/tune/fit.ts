// Measures the curves of the cost model.
import type { Communicator } from '../mpi/communicator.ts'
import { commSelf } from '../mpi/world.ts'
import { SUM } from '../op/op.ts'
import { reduceLocal } from '../op/reduce-local.ts'
import type { Costs, Curve, Link } from './cost.ts'
import { median } from './statistics.ts'
import { among, type Effort, race, type Step } from './stopwatch.ts'
import { arrays, burstStep, pingPongStep } from './workloads.ts'

const SIZES = [8, 1 << 10, 8 << 10, 64 << 10, 512 << 10, 4 << 20]
const EFFORT: Effort = { batchSeconds: 1e-3, rounds: 3 }
const WARM_UP: Effort = { batchSeconds: 5e-3, rounds: 4 }

/** The bytes after which a longer message tells nothing new, in times the shortest one's latency and in seconds. */
const SETTLED = { latencies: 4, seconds: 3e-3 }

/** Noise must not make a longer message cheaper. */
function ascending(seconds: readonly number[]): Curve {
  return seconds.map((_, index) => [SIZES[index], Math.min(...seconds.slice(index))])
}

function measureLink(pair: Communicator): Link {
  const points: number[][] = []
  for (const bytes of SIZES) {
    const count = bytes > 64 << 10 ? 1 : 8
    const steps = [pingPongStep(pair, bytes), burstStep(pair, bytes, count, false), burstStep(pair, bytes, count, true)]
    if (points.length === 0) race(pair, steps, WARM_UP, 2)
    const [latency, burst, exchange] = race(pair, steps, EFFORT, 2).map(median)
    // A burst waits for the link's delay at most once, and that is no part of the time between its messages.
    const shortest = points[0]?.[0] ?? latency
    const perMessage = (seconds: number) => Math.max(seconds - shortest, seconds / 2) / count
    const gap = Math.min(perMessage(burst), latency)
    points.push([latency, gap, Math.min(gap, perMessage(exchange) / 2)])
    if (latency > Math.max(SETTLED.seconds, SETTLED.latencies * shortest)) break
  }
  const [latency, gap, overhead] = [0, 1, 2].map((column) => ascending(points.map((point) => point[column])))
  return { latency, gap, overhead }
}

function localCurve(stepFor: (from: Float64Array, to: Float64Array) => Step): Curve {
  const steps = SIZES.map((bytes) => stepFor(...(arrays(bytes) as [Float64Array, Float64Array])))
  return ascending(race(commSelf, steps, EFFORT).map((rounds) => Math.min(...rounds)))
}

/** Measures a pair of ranks on one host, and a pair on two. Collective; the result is rank 0's. */
export function fitCosts(comm: Communicator, hosts: readonly number[]): Costs | undefined {
  const neighbor = hosts.findIndex((host, rank) => hosts.indexOf(host) < rank)
  const stranger = hosts.findIndex((host) => host !== hosts[0])
  const [local, remote] = [
    [hosts.indexOf(hosts[neighbor]), neighbor],
    [0, stranger],
  ].map(([first, second]) => {
    if (second < 0) return undefined
    return comm.values.bcast(among(comm, [first, second], measureLink), first)
  })
  if (comm.rank > 0) return undefined
  const copy = localCurve((from, to) => () => to.set(from))
  const reduce = localCurve((from, to) => () => reduceLocal(from, to, SUM))
  return { local, remote, copy, reduce }
}
