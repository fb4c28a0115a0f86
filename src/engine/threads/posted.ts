// The receives that wait for a message, filed by their patterns.
import { ANY_SOURCE, ANY_TAG } from '../engine.ts'
import { MatchTable } from './match-table.ts'
import type { Receive } from './receiving.ts'

/** Among more than this, finding the rivals of a receive for any tag would take too long. */
const MOST_SEARCHED = 256

const table = new MatchTable<Receive>()
let withWildcards = 0
let lastOrder = 0

export function anyPosted(): boolean {
  return table.size > 0
}

function hasWildcard({ source, tag }: Receive): boolean {
  return source === ANY_SOURCE || tag === ANY_TAG
}

export function post(receive: Receive): void {
  if (table.size === 0) lastOrder = 0
  receive.order = ++lastOrder
  table.add(receive)
  if (hasWildcard(receive)) withWildcards++
}

export function unpost(receive: Receive): void {
  table.remove(receive)
  if (hasWildcard(receive)) withWildcards--
}

export function matches(receive: Receive, context: number, source: number, tag: number): boolean {
  return (
    receive.contextId === context &&
    (receive.source === source || receive.source === ANY_SOURCE) &&
    (receive.tag === tag || receive.tag === ANY_TAG)
  )
}

function older(a: Receive | undefined, b: Receive | undefined): Receive | undefined {
  return a === undefined || (b !== undefined && b.order < a.order) ? b : a
}

/** The oldest that would take such a message. */
export function firstPosted(context: number, source: number, tag: number): Receive | undefined {
  if (table.size === 0) return undefined
  const exact = table.first(context, source, tag)
  if (withWildcards === 0) return exact
  return older(
    older(exact, table.first(context, ANY_SOURCE, tag)),
    older(table.first(context, source, ANY_TAG), table.first(context, ANY_SOURCE, ANY_TAG)),
  )
}

/** Whether a posted receive could take a message that this pattern matches. When in doubt, it could. */
export function hasRival(context: number, source: number, tag: number): boolean {
  if (tag !== ANY_TAG || table.size === 0) return firstPosted(context, source, tag) !== undefined
  return table.size > MOST_SEARCHED || table.entries().some((each) => matches(each, context, source, each.tag))
}
