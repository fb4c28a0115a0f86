// Most messages are short, find room in their ring, and are the very next thing that their receiver wants from it.
// These take a third of the time here that they would on the general path, to which all others are left untouched.

import { BYTES, copyElements, type Kind, SHIFTS, type TypedArray } from '../../datatype/element.ts'
import { addressOf, memmove, memmoveFromArray, memmoveIntoArray } from '../../datatype/libc.ts'
import { copy, LOOP_ELEMENTS, type Region } from '../../datatype/region.ts'
import { ANY_TAG, type Lane, type Receipt } from '../engine.ts'
import type { ThreadsContext } from './context.ts'
import { yieldBriefly } from './cores.ts'
import { type Inbox, inboxes } from './inbox.ts'
import { Header, LINE_BYTES } from './job-memory.ts'
import { outboxes } from './outbox.ts'
import { anyPosted } from './receiving.ts'
import { EAGER_LIMIT, NONE, payloadOf, readAttachment } from './ring.ts'
import { CROWDED, shared, words } from './seat.ts'
import { anyUnexpectedFrom } from './unexpected.ts'

/** About two microseconds. */
const POLLS = CROWDED ? 0 : 4000
const TURNS = 6
const PREFETCHED_BYTES = 1024
const ARRAYS = shared.map(({ array }) => array as TypedArray)
const ADDRESS = shared[BYTES].address

/** With more ranks than cores, the sender mostly needs only a turn on one. */
function awaitTurn(inbox: Inbox): number {
  let header = inbox.watch(0)
  for (let turns = TURNS; header === NONE && turns > 0 && yieldBriefly(); turns--) header = inbox.watch(0)
  return header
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
    if (count > LOOP_ELEMENTS || !copyElements(kind, ARRAYS[kind], at >> shift, array, index, count)) {
      if (index === 0) memmoveFromArray(ADDRESS + at, array, bytes)
      else memmove(ADDRESS + at, addressOf(array) + index * (1 << shift), bytes)
    }
    outbox.publish(header, context, tag, kind, bytes, bytes)
    return true
  }

  peek(kind: Kind, room: number, source: number, tag: number, attached = 0): number {
    if (source < 0 || anyPosted() || anyUnexpectedFrom(this.#context.peers[source])) return -1
    const { id, fingerprint, total, peers } = this.#context
    const from = peers[source]
    const shift = SHIFTS[kind]
    const header = CROWDED ? awaitTurn(inboxes[from]) : inboxes[from].watch(POLLS)
    if (header === NONE) return -1
    const bytes = words[header + Header.LENGTH]
    const count = bytes >> shift
    const sentTag = words[header + Header.TAG]
    const expected =
      (count === room || (count >= 0 && count < room && fingerprint === 0)) &&
      (sentTag === tag || tag === ANY_TAG) &&
      words[header + Header.CONTEXT] === id &&
      words[header + Header.SOURCE] === (source | (attached << 16)) &&
      words[header + Header.SIGNATURE] === kind &&
      words[header + Header.FINGERPRINT] === fingerprint &&
      words[header + Header.TOTAL] === total &&
      count << shift === bytes
    if (!expected) return -1
    this.source = source
    this.tag = sentTag
    this.count = count
    this.#from = from
    this.bytes = bytes
    const at = payloadOf(header, attached + bytes) + attached
    // Asks for all its lines at once. A loop over the elements would wait for them a few at a time.
    let seen = 0
    for (
      let line = (at + LINE_BYTES) >> 2, end = (at + Math.min(bytes, PREFETCHED_BYTES)) >> 2;
      line < end;
      line += LINE_BYTES >> 2
    )
      seen |= words[line]
    this.seen = seen
    return at
  }

  drop(): void {
    inboxes[this.#from].skip(this.bytes)
  }

  take(array: TypedArray, kind: Kind, index: number, room: number, source: number, tag: number): boolean {
    const at = this.peek(kind, room, source, tag)
    if (at < 0) return false
    const { count } = this
    if (count > LOOP_ELEMENTS || !copyElements(kind, array, index, ARRAYS[kind], at >> SHIFTS[kind], count)) {
      if (index === 0) memmoveIntoArray(array, ADDRESS + at, this.bytes)
      else memmove(addressOf(array) + index * (1 << SHIFTS[kind]), ADDRESS + at, this.bytes)
    }
    this.drop()
    return true
  }

  /** As `take`, into any region whose elements are of one kind. */
  takeInto(data: Region, source: number, tag: number): boolean {
    const { attachment } = this.#context
    const attached = attachment === undefined ? 0 : attachment.length << 2
    const at = this.peek(data.kind, data.bytes / (1 << data.shift), source, tag, attached)
    if (at < 0) return false
    if (attachment !== undefined) readAttachment(attachment, at - attached)
    copy(data, 0, shared[data.kind], at, this.bytes)
    inboxes[this.#from].skip(attached + this.bytes)
    return true
  }

  /** Describes the next message from a source if it is short and matches, and leaves it in its ring. */
  probe(source: number, tag: number, blocking: boolean): Receipt | undefined {
    if (source < 0 || anyPosted() || anyUnexpectedFrom(this.#context.peers[source])) return undefined
    const header = inboxes[this.#context.peers[source]].watch(blocking ? POLLS : 0)
    if (header === NONE || words[header + Header.CONTEXT] !== this.#context.id) return undefined
    this.source = source
    this.tag = words[header + Header.TAG]
    this.bytes = words[header + Header.LENGTH]
    return this.bytes >= 0 && (this.tag === tag || tag === ANY_TAG) ? this : undefined
  }
}
