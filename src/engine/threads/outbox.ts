import { Door, Header, LINE_BYTES, Ring, WRAP } from './job-memory.ts'
import { after, CLAIMED_AHEAD_BYTES, footprint, headerAt, NONE, RING_BYTES, RING_MASK } from './ring.ts'
import { acquire, CROWDED, layout, me, release, wake, words } from './seat.ts'

const BELL_WORD = Door.BELLS + (me >> 5)
const BELL_BIT = 1 << me

/** What a header says of its message's origin. */
export interface Label {
  readonly id: number
  readonly rank: number
  readonly fingerprint: number
  readonly total: number
  readonly attachment: Int32Array | undefined
}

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
    const free = (acquire(this.#ring + Ring.CONSUMED) + RING_BYTES - this.#position) | 0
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
    if (payloadBytes >= CLAIMED_AHEAD_BYTES && !CROWDED) this.#claimAhead(payloadBytes)
  }

  /** Fetches the lines for another such message from the receiver's cache now, while this one is on its way. */
  #claimAhead(payloadBytes: number): void {
    const header = headerAt(this.#ring, this.#position)
    const end = header + (Math.min(footprint(payloadBytes), (this.#limit - this.#position) | 0) >> 2)
    for (let line = header + (LINE_BYTES >> 2); line < end; line += LINE_BYTES >> 2) words[line] = 0
  }

  #stamp(header: number, bytes: number): void {
    const next = (this.#position + bytes) | 0
    const nextStamp = headerAt(this.#ring, next) + Header.STAMP
    if (words[nextStamp] === (next | 1)) words[nextStamp] = 0
    release(header + Header.STAMP, this.#position | 1)
    this.#position = next
  }

  #ringBell(): void {
    Atomics.or(words, this.#door + BELL_WORD, BELL_BIT)
    wake(this.to)
  }

  /** The first message that the receiver has not reported consumed and that passes `test`, or `NONE`. */
  findUnconsumed(test: (header: number) => boolean): number {
    let position = acquire(this.#ring + Ring.CONSUMED)
    while (position !== this.#position) {
      const header = headerAt(this.#ring, position)
      if (words[header + Header.LENGTH] !== WRAP && test(header)) return header
      position = after(header, position)
    }
    return NONE
  }
}

export const outboxes: readonly Outbox[] = Array.from({ length: layout.size }, (_, to) => new Outbox(to))
