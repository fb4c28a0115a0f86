// Messages that arrived before their receive. Each is filed under the four patterns that match it, so that any
// receive finds the oldest in one lookup.

import { jobSettings } from '../../mca/settings.ts'
import { ANY_SOURCE, ANY_TAG } from '../engine.ts'
import { CANCELLED, stateOf } from './cells.ts'
import { Door } from './job-memory.ts'
import { Link, MatchTable } from './match-table.ts'
import type { Message } from './message.ts'
import { NONE } from './ring.ts'
import { myDoor, words } from './seat.ts'
import { floodLimit } from './settings.ts'

/** About what V8 spends on a kept message besides its data. */
const OVERHEAD_BYTES = 512
const FLOOD_LIMIT = jobSettings.get(floodLimit)

interface Filed {
  readonly message: Message
  readonly links: Link<Filed>[]
}

const table = new MatchTable<Filed>()
let heldBytes = 0

function account(message: Message, sign: 1 | -1): void {
  heldBytes += sign * (OVERHEAD_BYTES + (message.cell === NONE ? message.bytes : 0))
  const flooded = heldBytes > FLOOD_LIMIT ? 1 : 0
  if (words[myDoor + Door.FLOODED] !== flooded) words[myDoor + Door.FLOODED] = flooded
}

export function anyUnexpected(): boolean {
  return table.size > 0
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
}

/** The oldest message that matches. With `taking`, it is the caller's to receive. */
export function findUnexpected(context: number, source: number, tag: number, taking: boolean): Message | undefined {
  while (table.size > 0) {
    const filed = table.first(context, source, tag)
    if (filed === undefined) break
    const { message } = filed
    if (!taking && (message.cell === NONE || stateOf(message.cell) !== CANCELLED)) return message
    for (const link of filed.links) table.remove(link)
    account(message, -1)
    if (message.take()) return message
  }
  return undefined
}
