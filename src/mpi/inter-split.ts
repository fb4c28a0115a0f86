import type { Context } from '../engine/engine.ts'
import { callError } from '../errors.ts'

/**
 * Splits an intercommunicator: merges it, splits that, and joins each colour's two sides again. The libraries' own
 * calls give communicators whose collectives hang, once ranks change their order.
 */
export function splitBetweenGroups(context: Context, color: number, key: number): Context | undefined {
  if (!context.engine.closed) {
    throw callError(
      'ERR_UNSUPPORTED_OPERATION',
      'needs a closed job between two groups. Set native_closed, or split each group before createIntercomm.',
    )
  }
  const everyone = context.merge(false)
  const both = everyone.split(color, key)
  everyone.free()
  if (both === undefined) return undefined
  const others = new Set(context.peers)
  const side = both.split(Number(context.members[0] < context.peers[0]), 0) as Context
  const remoteLeader = both.members.findIndex((member) => others.has(member))
  const part =
    remoteLeader < 0 ? undefined : side.createIntercomm(0, side.rank === 0 ? both : undefined, remoteLeader, 0)
  side.free()
  both.free()
  return part
}
