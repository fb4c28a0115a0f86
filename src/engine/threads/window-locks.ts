// The two locks of each part of a window.
//
// The program's lock is the word STATE, which counts its readers, its writer, and the ranks queued for it. A rank
// takes it with one swap if nobody excludes it and nobody is queued. Otherwise it queues, which stops all later ranks
// from passing it, and draws a ticket from NEXT. Only the holder of ticket SERVING tries for the lock, and moves
// SERVING on once it has it. So nobody starves, and readers that queue in a row all get in.
//
// A queued rank writes its name under its ticket before it looks; whoever releases the lock or moves SERVING then
// reads that name, and wakes it. Tickets in the queue are consecutive, and at most one a rank, so none share a slot.
//
// The guard makes accumulates atomic. Its holder never waits for anything, so others only spin for it.

import { yieldCore } from '../../datatype/libc.ts'
import { ceilPowerOfTwo } from '../../numbers.ts'
import type { Context } from '../engine.ts'
import type { Lock } from '../window.ts'
import { MAX_RANKS } from './job-memory.ts'
import { CROWDED, me, wake } from './seat.ts'
import { wait } from './waiting.ts'

/** Int32 words that any rank writes, with 128 bytes between those that are used apart. */
const STATE = 32
const NEXT = 33
const SERVING = 34
const GUARD = 68
const WAITERS = 104

/** What one rank adds to STATE. */
const READER = 1
const WRITER = 2 * MAX_RANKS
const QUEUED = 2 * WRITER
const ANY_QUEUED = -QUEUED

const GUARD_SPINS = CROWDED ? 0 : 200

/** A power of two, so that tickets keep their order when they wrap. */
function slotsFor(ranks: number): number {
  return ceilPowerOfTwo(ranks)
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
    const share = lock === 'shared' ? READER : WRITER
    const rivals = lock === 'shared' ? WRITER : QUEUED - 1
    if (!this.#claim(0, rivals | ANY_QUEUED, share)) this.#queue(rivals, share)
  }

  unlock(lock: Lock): void {
    if (Atomics.sub(this.#words, STATE, lock === 'shared' ? READER : WRITER) >= QUEUED) this.#wakeFirst()
  }

  /** Adds to STATE, which may hold `guess`, unless it has any of the bits `rivals`. */
  #claim(guess: number, rivals: number, change: number): boolean {
    for (let state = guess; (state & rivals) === 0; ) {
      const found = Atomics.compareExchange(this.#words, STATE, state, state + change)
      if (found === state) return true
      state = found
    }
    return false
  }

  #queue(rivals: number, share: number): void {
    const words = this.#words
    Atomics.add(words, STATE, QUEUED)
    const ticket = Atomics.add(words, NEXT, 1)
    Atomics.store(words, WAITERS + (ticket & this.#mask), me)
    let held = false
    const poll = (): boolean => {
      held ||=
        Atomics.load(words, SERVING) === ticket && this.#claim(Atomics.load(words, STATE), rivals, share - QUEUED)
      return held
    }
    wait({ poll, needs: () => [{ action: 'lock', context: this.#context, peer: this.#target, tag: 0 }] })
    Atomics.add(words, SERVING, 1)
    if (Atomics.load(words, STATE) >= QUEUED) this.#wakeFirst()
  }

  #wakeFirst(): void {
    wake(Atomics.load(this.#words, WAITERS + (Atomics.load(this.#words, SERVING) & this.#mask)))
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
