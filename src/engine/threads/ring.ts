// A ring carries one rank's messages to one other, in order.
//
// Positions count bytes of an endless stream, modulo 2^32. The sender writes a message and then, atomically, its
// stamp; the receiver polls for the stamp that its own position implies, so one cache line's trip delivers a short
// message. An old header never holds that stamp, and the receiver clears a payload that happens to.
//
// A receiver that waits for anyone polls only the rings whose bell is set, and a sender that finds its bell clear sets
// it and wakes the receiver. The sender does not wait for its stamp to reach the other core before it looks, since
// that would stall every send, so a bell that is cleared just then stays clear. `resetBells` therefore looks into
// every ring, and a waiting rank calls it again and again.
import { jobSettings } from '../../mca/settings.ts'
import { Door, Header, LINE_BYTES, Ring, WRAP } from './job-memory.ts'
import { acquire, layout, me, myDoor, release, wake, words } from './seat.ts'
import { eagerLimit } from './settings.ts'

const RING_BYTES = layout.ringBytes
const RING_MASK = RING_BYTES - 1
/** The receiver reports its position only this often, and no message is longer, so a drained ring has room. */
const QUARTER = RING_BYTES >> 2
/** A long message's payload: its size, as a float64. */
export const LONG_PAYLOAD_BYTES = 8
/** The longest message whose data travels in the ring. */
export const EAGER_LIMIT: number = Math.min(jobSettings.get(eagerLimit), QUARTER - LINE_BYTES)
/** No header is at this word. */
export const NONE = 0
const BELL_WORD = Door.BELLS + (me >> 5)
const BELL_BIT = 1 << me

/**
 * The byte at which a message's payload starts. One that does not fit beside its header leaves that line alone, which
 * the receiver is polling and would take back between the two writes.
 */
export function payloadOf(header: number, payloadBytes: number): number {
  return (header << 2) + (payloadBytes <= LINE_BYTES - Header.BYTES ? Header.BYTES : LINE_BYTES)
}

export function attachedBytes(header: number): number {
  return words[header + Header.SOURCE] >> 16
}

/** Fills an attachment from the start of a payload. */
export function readAttachment(attachment: Int32Array, payload: number): Int32Array {
  for (let i = 0; i < attachment.length; i++) attachment[i] = words[(payload >> 2) + i]
  return attachment
}

function footprint(payloadBytes: number): number {
  return (payloadOf(0, payloadBytes) + payloadBytes + LINE_BYTES - 1) & -LINE_BYTES
}

/** The position after the message or wrap mark at `position`. */
function after(header: number, position: number): number {
  const length = words[header + Header.LENGTH]
  if (length === WRAP) return ((position | RING_MASK) + 1) | 0
  return (position + footprint(attachedBytes(header) + (length < 0 ? LONG_PAYLOAD_BYTES : length))) | 0
}

function headerAt(ring: number, position: number): number {
  return ring + ((Ring.BYTES + (position & RING_MASK)) >> 2)
}

/** What a header says of its message's origin. */
export interface Label {
  readonly id: number
  readonly rank: number
  readonly fingerprint: number
  readonly total: number
  readonly attachment: Int32Array | undefined
}

/** The sender's end. */
export class Outbox {
  readonly to: number
  /** Whether earlier messages are waiting for room. */
  congested = false
  readonly #ring: number
  readonly #door: number
  #position = 0
  /** Up to here the ring was free when the receiver was last asked, and does not wrap. */
  #limit = 0

  constructor(to: number) {
    this.to = to
    this.#ring = layout.ring(me, to)
    this.#door = layout.door(to)
  }

  get flooded(): boolean {
    return words[this.#door + Door.FLOODED] !== 0
  }

  /** Whether a short message may not simply be written now. */
  get held(): boolean {
    return this.congested || this.flooded
  }

  /** The word at which to write a message's header, or `NONE` while the ring is full. */
  reserve(payloadBytes: number): number {
    const bytes = footprint(payloadBytes)
    if (((this.#limit - this.#position) | 0) < bytes && !this.#makeRoom(bytes)) return NONE
    return headerAt(this.#ring, this.#position)
  }

  #makeRoom(bytes: number): boolean {
    const free = (Atomics.load(words, this.#ring + Ring.CONSUMED) + RING_BYTES - this.#position) | 0
    const untilEnd = RING_BYTES - (this.#position & RING_MASK)
    const skipped = bytes > untilEnd ? untilEnd : 0
    if (free < skipped + bytes) return false
    if (skipped > 0) {
      const mark = headerAt(this.#ring, this.#position)
      words[mark + Header.LENGTH] = WRAP
      this.#stamp(mark, skipped)
    }
    this.#limit = (this.#position + (skipped > 0 ? free - skipped : Math.min(free, untilEnd))) | 0
    return true
  }

  /** Completes a message whose payload is written. `length` is as in `Header.LENGTH`. */
  publish(header: number, label: Label, tag: number, signature: number, length: number, payloadBytes: number): void {
    words[header + Header.CONTEXT] = label.id
    words[header + Header.TAG] = tag
    words[header + Header.SOURCE] =
      label.attachment === undefined ? label.rank : label.rank | (label.attachment.length << 18)
    words[header + Header.SIGNATURE] = signature
    words[header + Header.FINGERPRINT] = label.fingerprint
    words[header + Header.TOTAL] = label.total
    words[header + Header.LENGTH] = length
    this.#stamp(header, footprint(payloadBytes))
    if ((acquire(this.#door + BELL_WORD) & BELL_BIT) === 0) this.#ringBell()
  }

  #stamp(header: number, bytes: number): void {
    release(header + Header.STAMP, this.#position | 1)
    this.#position = (this.#position + bytes) | 0
  }

  #ringBell(): void {
    Atomics.or(words, this.#door + BELL_WORD, BELL_BIT)
    wake(this.to)
  }

  /** The first message that the receiver has not reported consumed and that passes `test`, or `NONE`. */
  findUnconsumed(test: (header: number) => boolean): number {
    let position = Atomics.load(words, this.#ring + Ring.CONSUMED)
    while (position !== this.#position) {
      const header = headerAt(this.#ring, position)
      if (words[header + Header.LENGTH] !== WRAP && test(header)) return header
      position = after(header, position)
    }
    return NONE
  }
}

/** The receiver's end. */
export class Inbox {
  readonly from: number
  readonly #ring: number
  #position = 0
  #reported = 0

  constructor(from: number) {
    this.from = from
    this.#ring = layout.ring(from, me)
  }

  /** The next message's header, or `NONE`. */
  peek(): number {
    const header = headerAt(this.#ring, this.#position)
    if (acquire(header + Header.STAMP) !== (this.#position | 1)) return NONE
    if (words[header + Header.LENGTH] !== WRAP) return header
    this.consume(header)
    return this.peek()
  }

  /** The next header, which may be a wrap mark, if it comes within `polls`; else `NONE`. */
  watch(polls: number): number {
    const header = headerAt(this.#ring, this.#position)
    const stamp = this.#position | 1
    for (let left = polls; acquire(header + Header.STAMP) !== stamp; left--) if (left === 0) return NONE
    return header
  }

  consume(header: number): void {
    this.#moveTo(after(header, this.#position))
  }

  /** As `consume`, for a short message of known size. */
  skip(payloadBytes: number): void {
    this.#moveTo((this.#position + footprint(payloadBytes)) | 0)
  }

  #moveTo(position: number): void {
    for (let line = (this.#position + LINE_BYTES) | 0; line !== position; line = (line + LINE_BYTES) | 0) {
      const stamp = headerAt(this.#ring, line) + Header.STAMP
      if (words[stamp] === ((line + RING_BYTES) | 1)) words[stamp] = 0
    }
    this.#position = position
    if (((this.#position - this.#reported) | 0) >= QUARTER) this.report()
  }

  /** Tells the sender how much has been consumed. */
  report(): void {
    this.#reported = this.#position
    Atomics.store(words, this.#ring + Ring.CONSUMED, this.#position)
    wake(this.from)
  }
}

export const outboxes: readonly Outbox[] = Array.from({ length: layout.size }, (_, to) => new Outbox(to))
export const inboxes: readonly Inbox[] = Array.from({ length: layout.size }, (_, from) => new Inbox(from))

const BELL_WORDS = (layout.size + 31) >> 5

/** A poll costs a load for each bell that is set, and a reset one for each rank. */
const POLLS_PER_RESET = 1024 + 32 * layout.size
let pollsUntilReset = POLLS_PER_RESET

/** Visits each ring whose bell is set, and says whether any visit gave true. */
export function visitRung(visit: (inbox: Inbox) => boolean): boolean {
  if (--pollsUntilReset <= 0) resetBells()
  let any = false
  for (let word = 0; word < BELL_WORDS; word++) {
    for (let bits = acquire(myDoor + Door.BELLS + word); bits !== 0; bits &= bits - 1) {
      if (visit(inboxes[(word << 5) + 31 - Math.clz32(bits & -bits)])) any = true
      else pollsUntilReset--
    }
  }
  return any
}

/** Leaves just the bells of rings that hold a message set, and says whether there are any. */
export function resetBells(): boolean {
  pollsUntilReset = POLLS_PER_RESET
  for (let word = 0; word < BELL_WORDS; word++) Atomics.store(words, myDoor + Door.BELLS + word, 0)
  let any = false
  for (const inbox of inboxes) {
    if (inbox.peek() === NONE) continue
    Atomics.or(words, myDoor + Door.BELLS + (inbox.from >> 5), 1 << inbox.from)
    any = true
  }
  return any
}
