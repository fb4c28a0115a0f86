// How many bytes the calls move whose messages a tool does not see.
import type { Call } from '../../coll/call.ts'
import { Layout } from '../../datatype/layout.ts'
import { NO_OP } from '../../op/op.ts'
import type { InterceptedCall } from '../calls.ts'

export type WindowCall = Extract<InterceptedCall, { window: unknown }>

interface Volume {
  readonly sent: number
  readonly received: number
}

/** For each access to a window, the arguments that are its target, what goes there, and what comes back. */
const ACCESSES: Record<string, { target: number; sent?: number; received?: number } | undefined> = {
  'window.put': { target: 1, sent: 0 },
  'window.rput': { target: 1, sent: 0 },
  'window.accumulate': { target: 1, sent: 0 },
  'window.raccumulate': { target: 1, sent: 0 },
  'window.get': { target: 1, received: 0 },
  'window.rget': { target: 1, received: 0 },
  'window.getAccumulate': { target: 2, sent: 0, received: 1 },
  'window.rgetAccumulate': { target: 2, sent: 0, received: 1 },
  'window.fetchAndOp': { target: 1, sent: 0, received: 0 },
  'window.compareAndSwap': { target: 2, sent: 1, received: 0 },
}

/** The target is a rank in `world`. */
export function volumeOfAccess(call: WindowCall): (Volume & { target: number }) | undefined {
  const { name, window } = call
  const args: readonly unknown[] = call.args
  const access = ACCESSES[name]
  const target = access && window.context.members[args[access.target] as number]
  if (access === undefined || target === undefined) return undefined
  const bytesOf = (at: number | undefined): number => {
    if (at === undefined) return 0
    const data = args[at]
    return data instanceof Layout
      ? data.bytes
      : ArrayBuffer.isView(data)
        ? data.byteLength
        : window.array.BYTES_PER_ELEMENT
  }
  return { target, sent: args.includes(NO_OP) ? 0 : bytesOf(access.sent), received: bytesOf(access.received) }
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
