import { blocks, IN_PLACE, SUM, world } from 'tsmpi'
import type { Work } from '../../harness/suite.ts'
import { bindCall, bufferFor, loopOver, type Sources } from './buffers.ts'

interface Buffers {
  readonly send: unknown
  readonly recv: unknown
  /** The same, cut for the `v` and `w` calls. */
  readonly sendBlocks: unknown
  readonly recvBlocks: unknown
  readonly sends: unknown
  readonly recvs: unknown
}

/** Blocks sent and received by rank 0 and by rank 1, where its result comes from, and the call's arguments. */
type Collective = [
  sent: [number, number],
  received: [number, number],
  sources: (rank: number) => Sources,
  args: (buffers: Buffers) => unknown[],
]

const root = (): Sources => [[0]]
const each = (): Sources => [[0], [1]]
const sum = (): Sources => [[0, 1]]
const partner = (rank: number): Sources => [[1 - rank]]

const COLLECTIVES: Record<string, Collective> = {
  barrier: [[0, 0], [0, 0], root, () => []],
  bcast: [[1, 0], [0, 1], root, ({ send, recv }) => [send ?? recv]],
  gather: [[1, 1], [2, 0], each, ({ send, recv }) => [send, recv]],
  gatherv: [[1, 1], [2, 0], each, ({ send, recvBlocks }) => [send, recvBlocks]],
  scatter: [[2, 0], [1, 1], root, ({ send, recv }) => [send, recv]],
  scatterv: [[2, 0], [1, 1], root, ({ sendBlocks, recv }) => [sendBlocks, recv]],
  allgather: [[1, 1], [2, 2], each, ({ send, recv }) => [send, recv]],
  allgatherv: [[1, 1], [2, 2], each, ({ send, recvBlocks }) => [send, recvBlocks]],
  alltoall: [[2, 2], [2, 2], each, ({ send, recv }) => [send, recv]],
  alltoallv: [[2, 2], [2, 2], each, ({ sendBlocks, recvBlocks }) => [sendBlocks, recvBlocks]],
  alltoallw: [[2, 2], [2, 2], each, ({ sends, recvs }) => [sends, recvs]],
  reduce: [[1, 1], [1, 0], sum, ({ send, recv }) => [send, recv, SUM]],
  allreduce: [[1, 1], [1, 1], sum, ({ send, recv }) => [send, recv, SUM]],
  scan: [[1, 1], [1, 1], (rank) => (rank ? sum() : root()), ({ send, recv }) => [send, recv, SUM]],
  exscan: [[1, 1], [0, 1], root, ({ send, recv }) => [send, recv ?? (send as Float64Array).slice(), SUM]],
  reduceScatterBlock: [[2, 2], [1, 1], sum, ({ send, recv }) => [send, recv, SUM]],
  reduceScatter: [[2, 2], [1, 1], sum, ({ sendBlocks, recv }) => [sendBlocks, recv, SUM]],
  neighborAllgather: [[1, 1], [2, 2], partner, ({ send, recv }) => [send, recv]],
  neighborAllgatherv: [[1, 1], [2, 2], partner, ({ send, recvBlocks }) => [send, recvBlocks]],
  neighborAlltoall: [[2, 2], [2, 2], partner, ({ send, recv }) => [send, recv]],
  neighborAlltoallv: [[2, 2], [2, 2], partner, ({ sendBlocks, recvBlocks }) => [sendBlocks, recvBlocks]],
  neighborAlltoallw: [[2, 2], [2, 2], partner, ({ sends, recvs }) => [sends, recvs]],
}

function workOf(name: string, [sent, received, sources, args]: Collective): Work {
  return (bytes, variant) => {
    const { rank } = world
    const count = bytes / 8
    const comm = name.startsWith('neighbor') ? world.createCart([2], { periods: [true] }) : world
    const [send, recv] = [sent[rank], received[rank]].map((n) => (n > 0 ? bufferFor(n * count, variant) : undefined))
    const [sendBlocks, recvBlocks] = [send, recv].map((side) => (side ? blocks(side.array, [count, count]) : null))
    const [sends, recvs] = [send, recv].map((side) => [side?.array.subarray(0, count), side?.array.subarray(count)])
    const inPlace = variant.includes('in-place')
    const whole = { send: inPlace ? IN_PLACE : (send?.buffer ?? null), recv: recv?.buffer ?? null }
    const call = bindCall(comm, name, variant, args({ ...whole, sendBlocks, recvBlocks, sends, recvs }))
    const touches = { written: (inPlace ? recv : send)?.array, read: recv?.array, sources: sources(rank) }
    return { ...loopOver(call, touches, variant.includes('awaited')), close: () => comm === world || comm.free() }
  }
}

export const collectiveWorks = Object.fromEntries(
  Object.entries(COLLECTIVES).map(([name, collective]) => [name, workOf(name, collective)]),
)
