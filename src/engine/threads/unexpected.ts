// Messages that arrived before their receive. Each is filed under the four patterns that match it, so that any
// receive finds the oldest in one lookup.

import { jobSettings } from '../../mca/settings.ts'
import { ANY_SOURCE, ANY_TAG } from '../engine.ts'
import { early } from '../faults.ts'
import { CANCELLED, stateOf } from './cells.ts'
import { Door } from './job-memory.ts'
import { type Entry, MatchTable } from './match-table.ts'
import type { Message } from './message.ts'
import { NONE } from './ring.ts'
import { layout, myDoor, words } from './seat.ts'
import { floodLimit } from './settings.ts'

/** About what V8 spends on a kept message besides its data. */
const OVERHEAD_BYTES = 512
const CONTEXT_CLASSES = 8
const MIN_SWEEP_LINKS = 1024
const FLOOD_LIMIT = jobSettings.get(floodLimit)

/** A message under one pattern. Its four links form a circle. */
class Link implements Entry<Link> {
  next: Link | undefined = undefined
  previous: Link | undefined = undefined
  sibling: Link = this
  readonly contextId: number

  constructor(
    readonly message: Message,
    readonly source: number,
    readonly tag: number,
  ) {
    this.contextId = message.context
  }
}

const table = new MatchTable<Link>()
/** By the sender's world rank and the context's last bits, so that a message holds up few other contexts. */
const countsFrom = new Int32Array(layout.size * CONTEXT_CLASSES)
let heldBytes = 0
let sweepAt = MIN_SWEEP_LINKS

function classOf(worldRank: number, context: number): number {
  return worldRank * CONTEXT_CLASSES + (context & (CONTEXT_CLASSES - 1))
}

function account(message: Message, sign: 1 | -1): void {
  countsFrom[classOf(message.from, message.context)] += sign
  heldBytes += sign * (OVERHEAD_BYTES + (message.cell === NONE ? message.bytes : 0))
  if (message.fingerprint !== 0) early.messages += sign
  const flooded = heldBytes > FLOOD_LIMIT ? 1 : 0
  if (words[myDoor + Door.FLOODED] !== flooded) words[myDoor + Door.FLOODED] = flooded
}

/** Every message that its sender has not cancelled. Those of one context come in the order of their arrival. */
export function allUnexpected(): Message[] {
  return oneForEach()
    .map(({ message }) => message)
    .filter((message) => !isCancelled(message))
}

function oneForEach(): Link[] {
  return table.entries().filter(({ source, tag }) => source === ANY_SOURCE && tag === ANY_TAG)
}

export function anyUnexpected(): boolean {
  return table.size > 0
}

/** It may say so of another context's too. */
export function anyUnexpectedFrom(worldRank: number, context: number): boolean {
  return countsFrom[classOf(worldRank, context)] > 0
}

export function fileUnexpected(message: Message): void {
  const { source, tag } = message
  const exact = new Link(message, source, tag)
  table.add(exact)
  for (let wildcards = 1; wildcards < 4; wildcards++) {
    const link = new Link(message, wildcards & 1 ? ANY_SOURCE : source, wildcards & 2 ? ANY_TAG : tag)
    link.sibling = exact.sibling
    exact.sibling = link
    table.add(link)
  }
  account(message, 1)
  if (table.size >= sweepAt) dropCancelled()
}

function isCancelled({ cell }: Message): boolean {
  return cell !== NONE && stateOf(cell) === CANCELLED
}

/** Gives whether the message is still there to be received. */
function take(found: Link): boolean {
  const { message } = found
  table.remove(found)
  for (let link = found.sibling; link !== found; link = link.sibling) table.remove(link)
  account(message, -1)
  return message.take()
}

/** No receive may ever ask for them, and they would pile up until every sender was held back. */
function dropCancelled(): void {
  for (const link of oneForEach()) if (isCancelled(link.message)) take(link)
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
