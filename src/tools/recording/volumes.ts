// How many bytes the calls move whose messages a tool does not see.
import type { Call } from '../../coll/call.ts'
import { Layout } from '../../datatype/layout.ts'
import type { InterceptedCall } from '../calls.ts'

export type WindowCall = Extract<InterceptedCall, { window: unknown }>

interface Volume {
  readonly sent: number
  readonly received: number
}

/** For each access to a window: which argument is its target, and whether data goes there and comes back. */
const ACCESSES: Record<string, [target: number, pushes: boolean, pulls: boolean] | undefined> = {
  'window.put': [1, true, false],
  'window.rput': [1, true, false],
  'window.accumulate': [1, true, false],
  'window.raccumulate': [1, true, false],
  'window.get': [1, false, true],
  'window.rget': [1, false, true],
  'window.getAccumulate': [2, true, true],
  'window.rgetAccumulate': [2, true, true],
  'window.fetchAndOp': [1, true, true],
  'window.compareAndSwap': [2, true, true],
}

/** The target is a rank in `world`. */
export function volumeOfAccess({ name, args, window }: WindowCall): (Volume & { target: number }) | undefined {
  const [targetAt, pushes, pulls] = ACCESSES[name] ?? []
  const target = targetAt && window.context.members[(args as number[])[targetAt]]
  if (target === undefined) return undefined
  const [data] = args as unknown[]
  const bytes =
    data instanceof Layout ? data.bytes : ArrayBuffer.isView(data) ? data.byteLength : window.array.BYTES_PER_ELEMENT
  return { target, sent: pushes ? bytes : 0, received: pulls ? bytes : 0 }
}

/** The sizes of this rank's buffers. */
export function volumeOfCollective(call: Call, rank: number | undefined): Volume {
  const { collective, root, inPlace, sendBytes, recvBytes } = call
  if (collective === 'bcast' && root === rank) return { sent: recvBytes, received: 0 }
  const sendsAllItReceives = inPlace && /^all(reduce|toall)|scan$/.test(collective)
  return { sent: sendsAllItReceives ? recvBytes : sendBytes, received: recvBytes }
}

/** What one of a collective's sources gives to this rank, whichever way the algorithm brings it. */
export function shareOf({ collective, bytes, recvBytes, recvBlocks }: Call, source: number, sources: number): number {
  if (collective.startsWith('neighbor')) return recvBytes / sources
  return recvBlocks?.sizes[source] ?? (/scatter/i.test(collective) ? recvBytes : bytes)
}
