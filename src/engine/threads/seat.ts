// This rank's place in its job. These are constants of the module so that V8 compiles them into the hot paths.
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

export const myDoor: number = layout.door(me)

/** Call it after a store that `rank` may be waiting for. */
export function wake(rank: number): void {
  const asleep = layout.door(rank) + Door.ASLEEP
  if (Atomics.load(words, asleep) !== 0 && Atomics.exchange(words, asleep, 0) !== 0) Atomics.notify(words, asleep)
}
