// How a deadlock shows, at no cost to a rank that keeps moving.
//
// A rank is stuck once it has napped in vain, or awaits with an empty event loop. It then replaces the 1 in its ASLEEP
// with the number of this stint, which any `wake` clears. When all ranks are stuck the host asks a question, and
// notifies them without clearing the word. Each answers only after a look that began later and found nothing. If all
// answer and no stint has ended, nobody has changed anything since before those looks, so nobody ever will.
import type { Goal } from '../engine.ts'
import { Door, Job } from './job-memory.ts'
import { myDoor, words } from './seat.ts'

/** Hears of each fruitless look of a stuck rank, with the question that came before it; 0 if there was none. */
export const observer: { idle(question: number, goals: readonly Goal[], how: 'blocked' | 'awaiting'): void } = {
  idle() {},
}

let lastStint = 1

/** Gives the stint's number, or 0 if the rank has been woken. */
export function beginStint(): number {
  lastStint = 2 + (lastStint % 2 ** 30)
  return Atomics.compareExchange(words, myDoor + Door.ASLEEP, 1, lastStint) === 1 ? lastStint : 0
}

export function latestQuestion(): number {
  return Atomics.load(words, Job.QUESTION)
}
