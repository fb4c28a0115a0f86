// Most messages are short, find room in their ring, and are the very next thing that their receiver wants from it.
// These take a third of the time here that they would on the general path, to which all others are left untouched.

import { BYTES, copyElements, ELEMENTWISE_BYTES, type Kind, SHIFTS, type TypedArray } from '../../datatype/element.ts'
import { addressOf, memmove, memmoveFromArray, memmoveIntoArray } from '../../datatype/libc.ts'
import { copy, type Region } from '../../datatype/region.ts'
import { ANY_SOURCE, ANY_TAG, type Lane, type Receipt } from '../engine.ts'
import type { ThreadsContext } from './context.ts'
import { inboxes, passTurn, watchAll } from './inbox.ts'
import { Header, LINE_BYTES } from './job-memory.ts'
import { Message } from './message.ts'
import { outboxes } from './outbox.ts'
import { anyPosted, firstPosted } from './posted.ts'
import { CLAIMED_AHEAD_BYTES, EAGER_LIMIT, footprint, NONE, payloadOf, readAttachment } from './ring.ts'
import { shared, words } from './seat.ts'
import { sendAtOnce } from './sending.ts'
import { anyUnexpected, anyUnexpectedFrom } from './unexpected.ts'

const PREFETCHED_BYTES = 1024
const ARRAYS = shared.map(({ array }) => array as TypedArray)
const ADDRESS = shared[BYTES].address

/** In place of a header: an earlier message or receive may have the right of way. */
const CLOSED = -1

function isSpokenFor(context: number, source: number, tag: number): boolean {
  return anyPosted() && firstPosted(context, source, tag) !== undefined
}

export class ThreadsLane implements Lane, Receipt {
  readonly memory: readonly Region[] = shared
  source = 0
  tag = 0
  bytes = 0
  count = 0
  /** Keeps the compiler from dropping loads that only fetch. */
  seen = 0
  readonly #context: ThreadsContext
  /** The world rank whose ring was last looked into. */
  #from = 0

  constructor(context: ThreadsContext) {
    this.#context = context
  }

  put(array: TypedArray, kind: Kind, index: number, count: number, dest: number, tag: number): boolean {
    const context = this.#context
    const outbox = outboxes[context.peers[dest]]
    const shift = SHIFTS[kind]
    if (count > EAGER_LIMIT >> shift || outbox.held || context.attachment !== undefined) return false
    const bytes = count << shift
    const header = outbox.reserve(bytes)
    if (header === NONE) return false
    const at = payloadOf(header, bytes)
    if (bytes > ELEMENTWISE_BYTES || !copyElements(kind, ARRAYS[kind], at >> shift, array, index, count)) {
      if (index === 0) memmoveFromArray(ADDRESS + at, array, bytes)
      else memmove(ADDRESS + at, addressOf(array) + index * (1 << shift), bytes)
    }
    outbox.publish(header, context, tag, kind, bytes, bytes)
    return true
  }

  putFrom(data: Region, dest: number, tag: number): boolean {
    return sendAtOnce(this.#context, data, dest, tag, data.signature(data.bytes))
  }

  /** The header of the next message from a source, `NONE` if there is none yet, or `CLOSED`. */
  #next(source: number, patient: boolean, expected: number): number {
    const context = this.#context
    if (context.queuedReceives > 0) return CLOSED
    if (source < 0) return source === ANY_SOURCE && !anyUnexpected() ? this.#nextOfAnyone(patient) : CLOSED
    const from = context.peers[source]
    this.#from = from
    return anyUnexpectedFrom(from, context.id) ? CLOSED : inboxes[from].watch(patient, expected)
  }

  #nextOfAnyone(patient: boolean): number {
    const inbox = watchAll(patient)
    if (inbox === undefined) return NONE
    this.#from = inbox.from
    return inbox.watch(false)
  }

  /** Gives the byte at which the message's elements lie if it is what was asked for, and else −1. */
  #match(
    header: number,
    kind: Kind,
    room: number,
    source: number,
    tag: number,
    attached: number,
    signature: number,
  ): number {
    if (header <= NONE) return -1
    const { id, fingerprint, total } = this.#context
    const shift = SHIFTS[kind]
    const bytes = words[header + Header.LENGTH]
    const count = bytes >> shift
    const sentTag = words[header + Header.TAG]
    const origin = words[header + Header.SOURCE]
    const expected =
      (count === room || (count >= 0 && count < room && fingerprint === 0)) &&
      (sentTag === tag || tag === ANY_TAG) &&
      words[header + Header.CONTEXT] === id &&
      origin >> 16 === attached &&
      (words[header + Header.SIGNATURE] === signature || bytes === 0) &&
      words[header + Header.FINGERPRINT] === fingerprint &&
      words[header + Header.TOTAL] === total &&
      count << shift === bytes &&
      !isSpokenFor(id, origin & 0xffff, sentTag)
    if (!expected) return -1
    if (source === ANY_SOURCE) passTurn()
    this.source = origin & 0xffff
    this.tag = sentTag
    this.count = count
    this.bytes = bytes
    return payloadOf(header, attached + bytes) + attached
  }

  peek(kind: Kind, room: number, source: number, tag: number, patient: boolean): number {
    const at = this.#match(this.#next(source, patient, room * (1 << SHIFTS[kind])), kind, room, source, tag, 0, kind)
    if (at >= 0 && this.bytes >= CLAIMED_AHEAD_BYTES) this.#prefetch(at)
    return at
  }

  /** Asks for all its lines at once. A loop over the elements would wait for them a few at a time. */
  #prefetch(at: number): void {
    const end = (at + Math.min(this.bytes, PREFETCHED_BYTES)) >> 2
    let seen = 0
    for (let line = at >> 2; line < end; line += LINE_BYTES >> 2) seen |= words[line]
    this.seen = seen
  }

  drop(): void {
    inboxes[this.#from].skip(footprint(this.bytes))
  }

  take(
    array: TypedArray,
    kind: Kind,
    index: number,
    room: number,
    source: number,
    tag: number,
    patient: boolean,
  ): boolean {
    const at = this.#match(this.#next(source, patient, room * (1 << SHIFTS[kind])), kind, room, source, tag, 0, kind)
    if (at < 0) return false
    const { count, bytes } = this
    if (bytes > ELEMENTWISE_BYTES || !copyElements(kind, array, index, ARRAYS[kind], at >> SHIFTS[kind], count)) {
      if (index === 0) memmoveIntoArray(array, ADDRESS + at, bytes)
      else memmove(addressOf(array) + index * (1 << SHIFTS[kind]), ADDRESS + at, bytes)
    }
    inboxes[this.#from].skip(footprint(bytes))
    return true
  }

  /** Mixed elements match only a message that fills it. */
  takeInto(data: Region, source: number, tag: number, patient: boolean): boolean {
    return this.#takeAt(this.#next(source, patient, data.bytes), data, source, tag)
  }

  /** The same for the first of the queued receives. It does not wait. */
  takeFirst(data: Region, source: number, tag: number): boolean {
    this.#from = this.#context.peers[source]
    return this.#takeAt(inboxes[this.#from].peek(), data, source, tag)
  }

  #takeAt(header: number, data: Region, source: number, tag: number): boolean {
    const { attachment } = this.#context
    const attached = attachment === undefined ? 0 : attachment.length << 2
    const { kind, bytes, shift } = data
    const at = this.#match(header, kind, bytes / (1 << shift), source, tag, attached, data.signature(bytes))
    if (at < 0) return false
    if (data.plan !== undefined) this.#prefetch(at)
    if (attachment !== undefined) readAttachment(attachment, at - attached)
    copy(data, 0, shared[data.kind], at, this.bytes)
    inboxes[this.#from].skip(footprint(attached + this.bytes))
    return true
  }

  /**
   * Describes the next message from a source if it is short and matches, and leaves it in its ring. Gives `null` if it
   * is sure that there is no message at all.
   */
  probe(source: number, tag: number, patient: boolean): Receipt | null | undefined {
    const header = this.#next(source, patient, 0)
    if (header === NONE && source !== ANY_SOURCE) return null
    if (header <= NONE || words[header + Header.CONTEXT] !== this.#context.id) return undefined
    this.source = words[header + Header.SOURCE] & 0xffff
    this.tag = words[header + Header.TAG]
    this.bytes = words[header + Header.LENGTH]
    const wanted = this.bytes >= 0 && (this.tag === tag || tag === ANY_TAG)
    return wanted && !isSpokenFor(this.#context.id, this.source, this.tag) ? this : undefined
  }

  /** Takes the message that `probe` has just described out of its ring. */
  claim(): Message {
    const inbox = inboxes[this.#from]
    const header = inbox.peek()
    const message = new Message().decode(header, inbox.from).keep()
    inbox.consume(header)
    passTurn()
    return message
  }
}
