// This rank's place in its job. These are constants of the module so that V8 compiles them into the hot paths.
import { availableParallelism } from 'node:os'
import { workerData } from 'node:worker_threads'
import { ELEMENTS } from '../../datatype/element.ts'
import { addressOf } from '../../datatype/libc.ts'
import { Region } from '../../datatype/region.ts'
import { createJobMemory, Door, type JobLayout, openJobMemory, type Seat } from './job-memory.ts'

const seat: Seat = workerData?.tsmpiSeat ?? { memory: createJobMemory(1), rank: 0 }
const opened = openJobMemory(seat.memory, addressOf(new Uint8Array(seat.memory)))

export const layout: JobLayout = opened.layout
export const me: number = seat.rank
export const words: Int32Array = new Int32Array(seat.memory, opened.start, layout.bytes / 4)
export const doubles: Float64Array = new Float64Array(seat.memory, opened.start, layout.bytes / 8)

/** The whole of it as a region of each kind, so that short payloads are copied by element. */
export const shared: readonly Region[] = ELEMENTS.map(({ Type, shift }) =>
  new Region().bind(new Type(seat.memory, opened.start, layout.bytes >> shift)),
)

/** With more ranks than cores, a spin only keeps the awaited rank from running. */
export const CROWDED: boolean = layout.size > availableParallelism()

export const myDoor: number = layout.door(me)

/** Call it after a store that `rank` may be waiting for. */
export function wake(rank: number): void {
  const asleep = layout.door(rank) + Door.ASLEEP
  if (acquire(asleep) !== 0 && Atomics.exchange(words, asleep, 0) !== 0) Atomics.notify(words, asleep)
}

/** x86 keeps loads in order, and stores too. There a plain access does the work of these two, at a tenth of the cost. */
const ORDERED: boolean = process.arch === 'x64'

/** Loads a word, before any load that follows. */
export const acquireIn: (array: Int32Array, word: number) => number = ORDERED
  ? (array, word) => array[word]
  : Atomics.load

/** Stores a word, after any store that precedes. A load that follows may still overtake it. */
export const releaseIn: (array: Int32Array, word: number, value: number) => unknown = ORDERED
  ? (array, word, value) => (array[word] = value)
  : Atomics.store

/** The same two in the job's memory. */
export const acquire = (word: number): number => acquireIn(words, word)
export const release = (word: number, value: number): unknown => releaseIn(words, word, value)
