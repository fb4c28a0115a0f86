// The collective calls that a library gets wrong as they stand.
import { ROOT } from '../engine.ts'
import type { LibraryCall } from '../library.ts'
import type { NativeContext } from './context.ts'
import { library } from './libmpi.ts'

/**
 * Such a call is made from a copy of its input, which its peers cannot tell. MPICH crashes in a `reduce` at any root but
 * 0. Around an empty block, Open MPI refills a buffer that it is still sending, and with only those it skips the call.
 */
export function failsInPlace({ collective, root, blocking }: LibraryCall): boolean {
  if (library.flavour !== 'openmpi') return collective === 'reduce' && root !== 0
  return !blocking && (collective === 'alltoallv' || collective === 'alltoallw')
}

/**
 * Whether the ranks must count alike, so that a layout goes as elements. Open MPI cuts calls into segments by each rank's
 * own datatype. Between two groups it passes counts from rank to rank, and MPICH chooses algorithms by them.
 */
export function needsLikeCounts({ collective, blocking }: LibraryCall, twoGroups: boolean): boolean {
  if (library.flavour !== 'openmpi') return twoGroups && /^(gather|scatter)$/.test(collective)
  return /^(bcast|gather)$/.test(collective) || (twoGroups && blocking && /(gather|scatter)v$/.test(collective))
}

/** Between two groups, MPICH's nonblocking broadcast spreads the wrong rank's data unless its root is 0. */
export function spreadsWrongData({ collective, blocking, root }: LibraryCall, context: NativeContext): boolean {
  if (library.flavour === 'openmpi' || context.peers === context.members) return false
  return collective === 'bcast' && !blocking && (root === ROOT ? context.rank : root) > 0
}
