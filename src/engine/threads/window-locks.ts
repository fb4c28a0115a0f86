// The two locks of each part of a window.
//
// The program's lock is fair, and is two counts: of the locks ASKED for, and of those RELEASED. Each counts writers in
// its low half and readers in its high half. A rank adds itself to ASKED, and what was there is its ticket. A writer
// holds the lock once RELEASED has come to its ticket, and a reader once the low halves agree: so each waits for just
// the rivals that asked before it. Nobody else touches RELEASED while a writer holds the lock.
//
// A rank that must wait writes its ticket under its name, and whoever releases the lock to it wakes it. A writer does
// not wait for its release to reach other cores before it looks for such ranks, so it may miss one that has just come.
// That one polls for far longer than the release takes, and looks once more after its first nap.
//
// The guard makes accumulates atomic. Its holder waits for no rank that is not at work for it, so others only spin for it.

import { yieldCore } from '../../datatype/libc.ts'
import type { Context } from '../engine.ts'
import type { Lock } from '../window.ts'
import { acquireIn, CROWDED, releaseIn, wake } from './seat.ts'
import { wait } from './waiting.ts'

/** Int32 words that any rank writes, with 128 bytes between those that are used apart. */
const ASKED = 32
const RELEASED = 33
const GUARD = 68
const TICKETS = 104

/** What one rank adds to a count. A carry out of the writers' half is the same in both counts. */
const WRITER = 1
const READER = 1 << 16
/** The bits of a count that matter to a reader, and to a writer. */
const WRITERS = READER - 1
const EVERYONE = -1

const GUARD_SPINS = CROWDED ? 0 : 200

export function lockWordsFor(ranks: number): number {
  return TICKETS + ranks
}

export class Locks {
  readonly #words: Int32Array
  readonly #context: Context
  readonly #target: number

  constructor(words: Int32Array, context: Context, target: number) {
    this.#words = words
    this.#context = context
    this.#target = target
  }

  lock(lock: Lock): void {
    if (lock === 'shared') this.#ask(READER, WRITERS)
    else this.#ask(WRITER, EVERYONE)
  }

  unlock(lock: Lock): void {
    const words = this.#words
    // A reader can only have kept a writer out, and a writer anyone.
    if (lock === 'shared') this.#pass(Atomics.add(words, RELEASED, READER) + READER, WRITERS, EVERYONE)
    else this.#unlockExclusive()
  }

  #unlockExclusive(): void {
    const released = (this.#words[RELEASED] + WRITER) | 0
    releaseIn(this.#words, RELEASED, released)
    this.#pass(released, EVERYONE, WRITERS)
  }

  #ask(count: number, rivals: number): void {
    const words = this.#words
    const ticket = Atomics.add(words, ASKED, count)
    if (((acquireIn(words, RELEASED) ^ ticket) & rivals) !== 0) this.#await(ticket, rivals)
  }

  /** Wakes whoever this release has let in, if any of those `keptOut` have asked. */
  #pass(released: number, keptOut: number, bits: number): void {
    if (((acquireIn(this.#words, ASKED) ^ released) & keptOut) !== 0) this.#wake(released, bits)
  }

  #await(ticket: number, rivals: number): void {
    Atomics.store(this.#words, TICKETS + this.#context.rank, ticket)
    wait({
      poll: () => ((Atomics.load(this.#words, RELEASED) ^ ticket) & rivals) === 0,
      needs: () => [{ action: 'lock', context: this.#context, peer: this.#target, tag: 0 }],
    })
  }

  /** An old ticket may wake a rank for nothing, which does no harm. */
  #wake(released: number, bits: number): void {
    const { members } = this.#context
    for (let rank = 0; rank < members.length; rank++) {
      if (((acquireIn(this.#words, TICKETS + rank) ^ released) & bits) === 0) wake(members[rank])
    }
  }

  guard(): void {
    if (Atomics.exchange(this.#words, GUARD, 1) !== 0) this.#spinForGuard()
  }

  #spinForGuard(): void {
    let spins = 0
    do while (Atomics.load(this.#words, GUARD) !== 0) if (spins++ >= GUARD_SPINS) yieldCore()
    while (Atomics.exchange(this.#words, GUARD, 1) !== 0)
  }

  unguard(): void {
    releaseIn(this.#words, GUARD, 0)
  }
}
