// The two locks of each part of a window.
//
// The program's lock serves tickets in order, so nobody starves. A rank draws a ticket from NEXT. ADMITTED counts the
// tickets that no longer keep a reader out, and FINISHED those whose holders have left:
//
//   shared      waits for ADMITTED = ticket, and at once adds one to it; adds one to FINISHED on leaving
//   exclusive   waits for FINISHED = ticket; adds one to both on leaving
//
// Either way, only the holder of ticket ADMITTED can be next. A rank that must wait first writes its name under its
// ticket, then looks again; whoever moves a counter then reads that name and wakes it. Waiting tickets are
// consecutive, and at most one a rank, so no two share a slot.
//
// The guard makes accumulates atomic. Its holder never waits for anything, so others only spin for it.
import { yieldCore } from '../../datatype/libc.ts'
import type { Context } from '../engine.ts'
import type { Lock } from '../window.ts'
import { CROWDED, me, wake } from './seat.ts'
import { wait } from './waiting.ts'

/** Int32 words that any rank writes, with 128 bytes between those that are used apart. */
const NEXT = 32
const ADMITTED = 33
const FINISHED = 34
const GUARD = 68
const WAITERS = 104

const GUARD_SPINS = CROWDED ? 0 : 200

/** A power of two, so that tickets keep their order when they wrap. */
function slotsFor(ranks: number): number {
  return 2 ** Math.ceil(Math.log2(ranks))
}

export function lockWordsFor(ranks: number): number {
  return WAITERS + slotsFor(ranks)
}

export class Locks {
  readonly #words: Int32Array
  readonly #mask: number
  readonly #context: Context
  readonly #target: number

  constructor(words: Int32Array, context: Context, target: number) {
    this.#words = words
    this.#mask = slotsFor(context.members.length) - 1
    this.#context = context
    this.#target = target
  }

  lock(lock: Lock): void {
    const words = this.#words
    const ticket = Atomics.add(words, NEXT, 1)
    const counter = lock === 'shared' ? ADMITTED : FINISHED
    if (Atomics.load(words, counter) !== ticket) this.#waitFor(counter, ticket)
    if (lock === 'shared') this.#wake((Atomics.add(words, ADMITTED, 1) + 1) | 0)
  }

  unlock(lock: Lock): void {
    const words = this.#words
    if (lock === 'exclusive') Atomics.add(words, ADMITTED, 1)
    Atomics.add(words, FINISHED, 1)
    this.#wake(Atomics.load(words, ADMITTED))
  }

  #waitFor(counter: number, ticket: number): void {
    const words = this.#words
    Atomics.store(words, WAITERS + (ticket & this.#mask), me)
    wait({
      poll: () => Atomics.load(words, counter) === ticket,
      needs: () => [{ action: 'lock', context: this.#context, peer: this.#target, tag: 0 }],
    })
  }

  #wake(ticket: number): void {
    const words = this.#words
    if (Atomics.load(words, NEXT) !== ticket) wake(Atomics.load(words, WAITERS + (ticket & this.#mask)))
  }

  guard(): void {
    for (let spins = 0; Atomics.exchange(this.#words, GUARD, 1) !== 0; ) {
      while (Atomics.load(this.#words, GUARD) !== 0) if (spins++ >= GUARD_SPINS) yieldCore()
    }
  }

  unguard(): void {
    Atomics.store(this.#words, GUARD, 0)
  }
}
