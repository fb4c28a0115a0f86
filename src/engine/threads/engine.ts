import { yieldCore } from '../../datatype/libc.ts'
import { range } from '../../numbers.ts'
import type { Context, Engine, Goal } from '../engine.ts'
import { ThreadsContext } from './context.ts'
import { Job } from './job-memory.ts'
import { SELF_ID, WORLD_ID } from './regroup.ts'
import { acquire, CROWDED, layout, me, wake, words } from './seat.ts'
import { progress, pursue, wait, whenReached } from './waiting.ts'

/** A program that polls is about to ask for the next message, which is cheaper to receive from its ring. */
const CALLS_PER_DRAIN = 32

/** Ranks are threads of this process. A thread without a seat is a job of one rank. */
export class ThreadsEngine implements Engine {
  readonly name = 'threads'
  readonly world: Context = new ThreadsContext(this, WORLD_ID, range(layout.size))
  readonly self: Context = new ThreadsContext(this, SELF_ID, [me])
  readonly closed = true
  readonly sharesMemory = true
  readonly attachmentRoom: number = layout.ringBytes / 16
  readonly maxTag: number = 2 ** 31 - 1
  readonly wait: (goal: Goal) => void = wait
  readonly whenReached: (goal: Goal, callback: () => void) => void = whenReached
  readonly pursue: (goal: Goal) => void = pursue
  abort: (status: number) => never = (status) => process.exit(status)
  #calls = 0

  /** Programs call this in loops of their own, which must not keep the awaited rank from running. */
  progress(): void {
    if (!progress(++this.#calls % CALLS_PER_DRAIN === 0, true) && CROWDED) yieldCore()
  }

  finish(): void {
    if (Atomics.add(words, Job.ENDED, 1) + 1 === layout.size) for (const rank of this.world.members) wake(rank)
    wait({ poll: () => acquire(Job.ENDED) === layout.size, needs: () => [] })
  }
}
