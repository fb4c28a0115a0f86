// In a periodic dimension of one or two ranks, both neighbours are the same rank. What is sent to the right must then
// arrive from the left (MPI 4.1, section 8.6.1), but some libraries match the two messages in order instead.
// MPICH 4.0's even form matches them in reverse, on graphs too; its v form matches in order.
import { addressOf } from '../../datatype/libc.ts'
import { PROC_NULL } from '../engine.ts'
import type { LibraryCall } from '../library.ts'
import type { Grid, Topology } from '../topology.ts'
import { bind, byReference, check, handleArray, MPI, OUT, type Pointer } from './libmpi.ts'
import { STATUS } from './status.ts'
import { arrange } from './topology.ts'

/** By the suffix of a collective's name: the C types and values that describe four blocks of one int. */
const FOUR_INTS: Record<string, [types: string, ...values: Pointer[]]> = {
  '': ['pih', 1, MPI.INT32_T],
  v: ['ppph', Int32Array.of(1, 1, 1, 1), Int32Array.of(0, 1, 2, 3), MPI.INT32_T],
  w: [
    'pppp',
    Int32Array.of(1, 1, 1, 1),
    BigInt64Array.of(0n, 4n, 8n, 12n),
    handleArray(new Array(4).fill(MPI.INT32_T)),
  ],
}

const verdicts = new Map<string, boolean>()

/** Tries the library's function on a torus of this rank alone. */
function isWrong({ collective, blocking }: LibraryCall): boolean {
  const suffix = collective.slice('neighborAlltoall'.length)
  const name = `${blocking ? 'N' : 'In'}eighbor_alltoall${suffix}`
  let verdict = verdicts.get(name)
  if (verdict === undefined) {
    const torus = arrange(MPI.COMM_SELF, {
      grid: { dims: [1, 1], periods: [true, true] },
      sources: [],
      destinations: [],
    })
    const [types, ...blocks] = FOUR_INTS[suffix]
    const memory = Int32Array.of(0, 1, 2, 3, -1, -1, -1, -1)
    const args = [addressOf(memory), ...blocks, addressOf(memory) + 16, ...blocks, torus]
    if (blocking) check(bind(name, `${types} ${types} h`)(...args))
    else check(bind(name, `${types} ${types} hp`)(...args, OUT) || bind('Wait', 'pp')(OUT, STATUS))
    check(bind('Comm_free', 'p')(byReference(torus)))
    verdict = memory.subarray(4).some((sent, block) => sent !== (block ^ 1))
    verdicts.set(name, verdict)
  }
  return verdict
}

/** The order in which to give the library a call's receive blocks, unless their own order will do. */
export function receiveOrder(call: LibraryCall, grid: Grid | undefined): number[] | undefined {
  if (grid === undefined || !call.collective.startsWith('neighborAlltoall')) return undefined
  const twice = grid.dims.map((size, dim) => size <= 2 && grid.periods[dim])
  if (!twice.includes(true) || !isWrong(call)) return undefined
  return twice.flatMap((swap, dim) => (swap ? [2 * dim + 1, 2 * dim] : [2 * dim, 2 * dim + 1]))
}

/** Only the `v` and `w` forms can be put right, so a wrong even call with a repeated source becomes a `v` call. */
export function reorderable(call: LibraryCall, topology: Topology | undefined): LibraryCall {
  if (topology === undefined || call.collective !== 'neighborAlltoall') return call
  const sources = topology.sources.filter((source) => source !== PROC_NULL)
  if (new Set(sources).size === sources.length || !isWrong(call)) return call
  const [sendBlocks, recvBlocks] = [topology.destinations, topology.sources].map((peers) => ({
    sizes: peers.map(() => call.bytes),
    offsets: peers.map((_, block) => block * call.bytes),
  }))
  return { ...call, collective: 'neighborAlltoallv', sendBlocks, recvBlocks }
}
