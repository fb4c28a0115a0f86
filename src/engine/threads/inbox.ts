import { yieldBriefly } from './cores.ts'
import { Door, Header, LINE_BYTES, Ring, WRAP } from './job-memory.ts'
import { after, CLAIMED_AHEAD_BYTES, footprint, headerAt, NONE, QUARTER } from './ring.ts'
import { acquire, CROWDED, layout, me, myDoor, wake, words } from './seat.ts'

/** A patient look lasts about two microseconds. With more ranks than cores, the sender mostly needs only a turn on one. */
const PATIENT_POLLS = CROWDED ? 6 : 4000

const LINE_WORDS = LINE_BYTES >> 2

export class Inbox {
  readonly from: number
  /** Keeps the compiler from dropping loads that only fetch. */
  seen = 0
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

  /** The next header, which may be a wrap mark, or `NONE`. `expected` is the size of the payload, where that is known. */
  watch(patient: boolean, expected = 0): number {
    const header = headerAt(this.#ring, this.#position)
    const stamp = this.#position | 1
    const end = expected < CLAIMED_AHEAD_BYTES ? header + (footprint(expected | 0) >> 2) : header
    for (let left = patient ? PATIENT_POLLS : 0; ; left--) {
      const arrived = acquire(header + Header.STAMP) === stamp
      for (let line = header + LINE_WORDS; line < end; line += LINE_WORDS) this.seen = words[line]
      if (arrived) return header
      if (left === 0 || (CROWDED && !yieldBriefly())) return NONE
    }
  }

  consume(header: number): void {
    this.skip((after(header, this.#position) - this.#position) | 0)
  }

  /** As `consume`, for a message whose footprint is known. */
  skip(bytes: number): void {
    this.#position = (this.#position + bytes) | 0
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

/** The lowest rank from `first` on whose bell is set, or −1. */
function nextRung(first: number): number {
  for (let word = first >> 5, mask = -1 << first; word < BELL_WORDS; word++, mask = -1) {
    const bits = acquire(myDoor + Door.BELLS + word) & mask
    if (bits !== 0) return (word << 5) + 31 - Math.clz32(bits & -bits)
  }
  return -1
}

/** Every search of all rings starts at this rank's, so that a receive from anyone meets what a probe has just found. */
let turn = 0

/** After a message from anyone has been taken, so that no sender starves. */
export function passTurn(): void {
  turn = turn + 1 < layout.size ? turn + 1 : 0
}

/** Visits each ring whose bell is set, and says whether any visit gave true. */
export function visitRung(visit: (inbox: Inbox) => boolean): boolean {
  if (--pollsUntilReset <= 0) resetBells()
  const any = visitBetween(turn, layout.size, visit)
  return (turn > 0 && visitBetween(0, turn, visit)) || any
}

function visitBetween(first: number, end: number, visit: (inbox: Inbox) => boolean): boolean {
  let any = false
  for (let from = nextRung(first); from >= 0 && from < end; from = nextRung(from + 1)) {
    if (visit(inboxes[from])) any = true
    else pollsUntilReset--
  }
  return any
}

/** A ring whose bell is set and that holds a message. It is found again until `passTurn`. */
export function watchAll(patient: boolean): Inbox | undefined {
  if (--pollsUntilReset <= 0) resetBells()
  let from = turn
  for (let polls = 2 * layout.size + (patient && !CROWDED ? PATIENT_POLLS / 2 : 0); polls > 0; polls--, from++) {
    from = nextRung(from)
    if (from < 0) polls -= layout.size - 1
    else if (inboxes[from].watch(false) !== NONE) {
      turn = from
      return inboxes[from]
    }
  }
  return undefined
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
