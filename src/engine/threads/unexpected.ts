// Messages that arrived before their receive. Each is filed under the four patterns that match it, so that any
// receive finds the oldest in one lookup.

import { jobSettings } from '../../mca/settings.ts'
import { ANY_SOURCE, ANY_TAG } from '../engine.ts'
import { early } from '../faults.ts'
import { CANCELLED, stateOf } from './cells.ts'
import { Door } from './job-memory.ts'
import { Link, MatchTable } from './match-table.ts'
import type { Message } from './message.ts'
import { NONE } from './ring.ts'
import { layout, myDoor, words } from './seat.ts'
import { floodLimit } from './settings.ts'

/** About what V8 spends on a kept message besides its data. */
const OVERHEAD_BYTES = 512
const MIN_SWEEP_LINKS = 1024
const FLOOD_LIMIT = jobSettings.get(floodLimit)

interface Filed {
  readonly message: Message
  readonly links: Link<Filed>[]
}

const table = new MatchTable<Filed>()
/** By the sender's world rank. */
const countsFrom = new Int32Array(layout.size)
let heldBytes = 0
let sweepAt = MIN_SWEEP_LINKS

function account(message: Message, sign: 1 | -1): void {
  countsFrom[message.from] += sign
  heldBytes += sign * (OVERHEAD_BYTES + (message.cell === NONE ? message.bytes : 0))
  if (message.fingerprint !== 0) early.messages += sign
  const flooded = heldBytes > FLOOD_LIMIT ? 1 : 0
  if (words[myDoor + Door.FLOODED] !== flooded) words[myDoor + Door.FLOODED] = flooded
}

/** Every message that its sender has not cancelled. Those of one context come in the order of their arrival. */
export function allUnexpected(): Message[] {
  return [...table]
    .filter(({ source, tag }) => source === ANY_SOURCE && tag === ANY_TAG)
    .map(({ owner }) => owner.message)
    .filter(({ cell }) => cell === NONE || stateOf(cell) !== CANCELLED)
}

export function anyUnexpected(): boolean {
  return table.size > 0
}

export function anyUnexpectedFrom(worldRank: number): boolean {
  return countsFrom[worldRank] > 0
}

export function fileUnexpected(message: Message): void {
  const { context, source, tag } = message
  const filed: Filed = { message, links: [] }
  filed.links.push(
    new Link(filed, context, source, tag),
    new Link(filed, context, ANY_SOURCE, tag),
    new Link(filed, context, source, ANY_TAG),
    new Link(filed, context, ANY_SOURCE, ANY_TAG),
  )
  for (const link of filed.links) table.add(link)
  account(message, 1)
  if (table.size >= sweepAt) dropCancelled()
}

function isCancelled({ cell }: Message): boolean {
  return cell !== NONE && stateOf(cell) === CANCELLED
}

/** Gives whether the message is still there to be received. */
function take({ message, links }: Filed): boolean {
  for (const link of links) table.remove(link)
  account(message, -1)
  return message.take()
}

/** No receive may ever ask for them, and they would pile up until every sender was held back. */
function dropCancelled(): void {
  const cancelled = new Set<Filed>()
  for (const { owner } of table) if (isCancelled(owner.message)) cancelled.add(owner)
  cancelled.forEach(take)
  sweepAt = Math.max(MIN_SWEEP_LINKS, 4 * table.size)
}

/** The oldest message that matches. With `taking`, it is the caller's to receive. */
export function findUnexpected(context: number, source: number, tag: number, taking: boolean): Message | undefined {
  while (table.size > 0) {
    const filed = table.first(context, source, tag)
    if (filed === undefined) break
    if ((!taking && !isCancelled(filed.message)) || take(filed)) return filed.message
  }
  return undefined
}
