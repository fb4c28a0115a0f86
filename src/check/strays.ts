// The messages that have reached a rank of the threads engine, and that nothing has received.
import type { Context } from '../engine/engine.ts'
import type { ThreadsContext } from '../engine/threads/context.ts'
import { resetBells } from '../engine/threads/inbox.ts'
import type { Message } from '../engine/threads/message.ts'
import { drainAll } from '../engine/threads/receiving.ts'
import { allUnexpected } from '../engine/threads/unexpected.ts'
import type { MpiError } from '../errors.ts'
import { type Communicator, recentCommunicators } from '../mpi/communicator.ts'
import { commSelf, engine, world } from '../mpi/world.ts'
import type { Envelope } from './testimony.ts'

export function idOf(context: Context): number {
  return (context as ThreadsContext).id
}

/** A communicator's collectives travel on the context after its own, whose id is even. */
export function isInternal(id: number): boolean {
  return (id & 1) === 1
}

export function communicatorOf(id: number): Communicator | undefined {
  return [world, commSelf, ...recentCommunicators].find(({ context }) => idOf(context) === (id & ~1))
}

export function strayMessages(): Message[] {
  if (engine.name !== 'threads') return []
  while (resetBells()) drainAll()
  return allUnexpected()
}

export function envelopeOf({ context, source, tag }: Message): Envelope {
  return { comm: communicatorOf(context)?.name ?? 'another communicator', commId: context, peer: source, tag }
}

/** The first mismatch between one of these messages and the collective that this rank called instead. */
export function mismatchAmong(messages: readonly Message[]): MpiError | undefined {
  for (const message of messages) {
    const error = message.fingerprint && communicatorOf(message.context)?.collectives.mismatchWith(message)
    if (error) return error
  }
  return undefined
}
