// A rank that computes cannot match, so it offers its long receives to their sources.
//
// An offer is open while its ticket is positive. The sender claims it, or the receiver revokes it, by swapping that
// ticket, so just one of them succeeds. A claim is the match that the receiver would have made: no earlier receive
// could take the same messages, the receiver reported its position before it offered, and the sender claims only for
// the first message after that position that matches. The receiver learns of the claim when it meets that message.

import { DESCRIPTOR_WORDS, type Region } from '../../datatype/region.ts'
import { ANY_TAG } from '../engine.ts'
import { POSTED, SHARED, setState, stateOf } from './cells.ts'
import { inboxes } from './inbox.ts'
import { Cell, Door, Header, OFFERS_PER_RANK, Offer } from './job-memory.ts'
import type { Outbox } from './outbox.ts'
import { NONE } from './ring.ts'
import { acquire, doubles, layout, me, myDoor, wake, words } from './seat.ts'

const FREE = 0
const CLAIMED = -1
const OFFER_WORDS = Offer.BYTES >> 2

const spare: number[] = []
let end = 0
let lastTicket = 0

/** Gives the offer's word, or `NONE` if all are in use: the receive then waits for this rank to match it. */
export function makeOffer(from: number, context: number, tag: number, target: Region): number {
  if (spare.length === 0 && end === OFFERS_PER_RANK) return NONE
  const offer = spare.pop() ?? layout.offers(me) + end++ * OFFER_WORDS
  words[offer + Offer.FROM] = from
  words[offer + Offer.CONTEXT] = context
  words[offer + Offer.TAG] = tag
  doubles[(offer >> 1) + Offer.ROOM_F64] = target.bytes
  target.describe(doubles, (offer >> 1) + Offer.TARGET_F64)
  inboxes[from].report()
  lastTicket = (lastTicket % 2 ** 30) + 1
  Atomics.store(words, offer + Offer.TICKET, lastTicket)
  Atomics.store(words, myDoor + Door.OFFERS_END, end)
  wake(from)
  return offer
}

/** Closes an offer unless its source has claimed it, and says whether it did. */
export function revokeOffer(offer: number): boolean {
  const ticket = acquire(offer + Offer.TICKET)
  return ticket !== CLAIMED && Atomics.compareExchange(words, offer + Offer.TICKET, ticket, FREE) === ticket
}

/** For an offer that has been revoked or claimed. */
export function freeOffer(offer: number): void {
  spare.push(offer)
  if (spare.length < end) return
  spare.length = end = 0
  Atomics.store(words, myDoor + Door.OFFERS_END, 0)
}

/** Makes a POSTED cell SHARED if the receiver has offered the receive that its message will match. */
export function claimOffer(
  outbox: Outbox,
  header: number,
  cell: number,
  bytes: number,
  context: number,
  tag: number,
): void {
  const first = layout.offers(outbox.to)
  const last = first + acquire(layout.door(outbox.to) + Door.OFFERS_END) * OFFER_WORDS
  for (let offer = first; offer < last; offer += OFFER_WORDS) {
    const ticket = acquire(offer + Offer.TICKET)
    if (ticket <= FREE || words[offer + Offer.FROM] !== me || words[offer + Offer.CONTEXT] !== context) continue
    const wanted = words[offer + Offer.TAG]
    if ((wanted !== ANY_TAG && wanted !== tag) || doubles[(offer >> 1) + Offer.ROOM_F64] < bytes) continue
    const earliest = outbox.findUnconsumed(
      (at) => words[at + Header.CONTEXT] === context && (wanted === ANY_TAG || words[at + Header.TAG] === wanted),
    )
    // The cell alone would not tell: a cancelled message that had it before may still be there.
    if (earliest !== header || stateOf(cell) !== POSTED) continue
    // Read before the swap: after it, the receiver may reuse the offer.
    const target = doubles.slice((offer >> 1) + Offer.TARGET_F64, (offer >> 1) + Offer.TARGET_F64 + DESCRIPTOR_WORDS)
    if (Atomics.compareExchange(words, offer + Offer.TICKET, ticket, CLAIMED) !== ticket) continue
    doubles.set(target, (cell >> 1) + Cell.TARGET_F64)
    setState(cell, SHARED, outbox.to)
    return
  }
}
