// A ring carries one rank's messages to one other, in order.
//
// Positions count bytes of an endless stream, modulo 2^32. The sender writes a message and then, atomically, its
// stamp; the receiver polls for the stamp that its own position implies, so one cache line's trip delivers a short
// message. An old header never holds that stamp, and the sender clears an old payload that happens to.
//
// A receiver that waits for anyone polls only the rings whose bell is set. It clears bells before it looks a last
// time, and the sender looks at its bell after it stamps, so one of them sees the other.
import { jobSettings } from '../../mca/settings.ts'
import { Door, Header, LINE_BYTES, Ring, WRAP } from './job-memory.ts'
import { layout, me, myDoor, wake, words } from './seat.ts'
import { eagerLimit } from './settings.ts'

const RING_BYTES = layout.ringBytes
const RING_MASK = RING_BYTES - 1
/** The receiver reports its position only this often, and no message is longer, so a drained ring has room. */
const QUARTER = RING_BYTES >> 2
/** A long message's payload: its size, as a float64. */
export const LONG_PAYLOAD_BYTES = 8
/** The longest message whose data travels in the ring. */
export const EAGER_LIMIT: number = Math.min(jobSettings.get(eagerLimit), QUARTER - Header.BYTES)
/** No header is at this word. */
export const NONE = 0

function footprint(payloadBytes: number): number {
  return (Header.BYTES + payloadBytes + LINE_BYTES - 1) & -LINE_BYTES
}

/** The position after the message or wrap mark at `position`. */
function after(header: number, position: number): number {
  const length = words[header + Header.LENGTH]
  if (length === WRAP) return ((position | RING_MASK) + 1) | 0
  return (position + footprint(length < 0 ? LONG_PAYLOAD_BYTES : length)) | 0
}

function headerAt(ring: number, position: number): number {
  return ring + ((Ring.BYTES + (position & RING_MASK)) >> 2)
}

/** The sender's end. */
export class Outbox {
  readonly to: number
  readonly #ring: number
  readonly #door: number
  #position = 0
  /** Where the room ended when the receiver was last asked. */
  #limit = RING_BYTES

  constructor(to: number) {
    this.to = to
    this.#ring = layout.ring(me, to)
    this.#door = layout.door(to)
  }

  get flooded(): boolean {
    return words[this.#door + Door.FLOODED] !== 0
  }

  /** The word at which to write a message's header, or `NONE` while the ring is full. */
  reserve(payloadBytes: number): number {
    const bytes = footprint(payloadBytes)
    const untilEnd = RING_BYTES - (this.#position & RING_MASK)
    // One line more, which `publish` may clear.
    const needed = (bytes > untilEnd ? untilEnd + bytes : bytes) + LINE_BYTES
    if (((this.#limit - this.#position) | 0) < needed) {
      this.#limit = (Atomics.load(words, this.#ring + Ring.CONSUMED) + RING_BYTES) | 0
      if (((this.#limit - this.#position) | 0) < needed) return NONE
    }
    if (bytes > untilEnd) {
      const mark = headerAt(this.#ring, this.#position)
      words[mark + Header.LENGTH] = WRAP
      this.publish(mark)
    }
    return headerAt(this.#ring, this.#position)
  }

  publish(header: number): void {
    const next = after(header, this.#position)
    const nextStamp = headerAt(this.#ring, next) + Header.STAMP
    if (words[nextStamp] === next + 1) words[nextStamp] = 0
    Atomics.store(words, header + Header.STAMP, this.#position + 1)
    this.#position = next
    const bell = this.#door + Door.BELLS + (me >> 5)
    if ((Atomics.load(words, bell) & (1 << me)) === 0) {
      Atomics.or(words, bell, 1 << me)
      wake(this.to)
    }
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
    if (Atomics.load(words, header + Header.STAMP) !== this.#position + 1) return NONE
    if (words[header + Header.LENGTH] !== WRAP) return header
    this.consume(header)
    return this.peek()
  }

  consume(header: number): void {
    this.#position = after(header, this.#position)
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

/** Visits each ring whose bell is set, and says whether any visit gave true. */
export function visitRung(visit: (inbox: Inbox) => boolean): boolean {
  let any = false
  for (let word = 0; word < BELL_WORDS; word++) {
    for (let bits = Atomics.load(words, myDoor + Door.BELLS + word); bits !== 0; bits &= bits - 1) {
      if (visit(inboxes[(word << 5) + 31 - Math.clz32(bits & -bits)])) any = true
    }
  }
  return any
}

/** Clears the bells of empty rings, and says whether any ring holds a message. */
export function silenceBells(): boolean {
  return visitRung(silence)
}

function silence(inbox: Inbox): boolean {
  const bell = myDoor + Door.BELLS + (inbox.from >> 5)
  Atomics.and(words, bell, ~(1 << inbox.from))
  if (inbox.peek() === NONE) return false
  Atomics.or(words, bell, 1 << inbox.from)
  return true
}
