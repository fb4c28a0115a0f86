import { Door, Header, LINE_BYTES, Ring, WRAP } from './job-memory.ts'
import { after, footprint, headerAt, NONE, QUARTER, RING_BYTES } from './ring.ts'
import { acquire, layout, me, myDoor, wake, words } from './seat.ts'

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
