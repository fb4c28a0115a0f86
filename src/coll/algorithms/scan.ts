import { coincide, type ScheduleBuilder } from '../schedule.ts'
import type { Shape } from '../shape.ts'
import { combine, combineWith } from './pieces.ts'

/** The running total passes from each rank to the next: P − 1 steps. */
export function linear({ rank, size, send, recv }: Shape, schedule: ScheduleBuilder): void {
  if (rank > 0) combineWith(schedule, rank, rank - 1, send, recv)
  if (rank + 1 < size) schedule.send(rank > 0 ? recv : send, rank + 1)
  if (rank === 0) schedule.copy(send, recv)
}

/** Each rank sends its total to the one 1, 2, 4, … ahead, doubling the ranks that it covers: ⌈log₂ P⌉ rounds. */
export function recursiveDoubling({ rank, size, send, recv }: Shape, schedule: ScheduleBuilder): void {
  let total = send
  for (let distance = 1; distance < size; distance *= 2) {
    if (rank + distance < size) schedule.send(total, rank + distance)
    if (rank < distance) continue
    combine(schedule, rank, [rank - distance, rank], total, recv)
    total = recv
  }
  schedule.copy(total, recv)
}

/** As `linear`, but a rank keeps the total that it receives. */
export function exclusiveLinear({ rank, size, bytes, send, recv }: Shape, schedule: ScheduleBuilder): void {
  const passesOn = rank + 1 < size
  let total = send
  if (rank > 0) {
    if (passesOn) total = schedule.scratch(bytes)
    const own = coincide(send, recv) ? total : send
    schedule.copy(send, own)
    schedule.receive(recv, rank - 1)
    schedule.wait()
    if (passesOn) schedule.reduce(recv, own, total)
  }
  if (passesOn) schedule.send(total, rank + 1)
}

/** Every input moves one rank up, then ranks 1 to P − 1 scan: 1 + ⌈log₂ (P − 1)⌉ rounds. */
export function exclusiveRecursiveDoubling(shape: Shape, schedule: ScheduleBuilder): void {
  const { rank, size, bytes, send, recv } = shape
  if (rank + 1 < size) schedule.send(send, rank + 1)
  if (rank === 0) return
  const shifted = coincide(send, recv) ? schedule.scratch(bytes) : recv
  schedule.receive(shifted, rank - 1)
  schedule.wait()
  recursiveDoubling(
    { ...shape, rank: rank - 1, size: size - 1, send: shifted },
    schedule.among((member) => member + 1),
  )
}
