import { mod, range } from '../../numbers.ts'
import { part, type ScheduleBuilder } from '../schedule.ts'
import type { Shape } from '../shape.ts'

/** Each rank sends to the one 1, 2, … ahead and receives from as far behind, with `maxRequests` such pairs at a time. */
export function linear({ rank, size, maxRequests, sendBlock, recvBlock }: Shape, schedule: ScheduleBuilder): void {
  for (let distance = 1; distance < size; distance++) {
    const dest = mod(rank + distance, size)
    const source = mod(rank - distance, size)
    if (maxRequests > 0 && (distance - 1) % maxRequests === 0) schedule.wait()
    schedule.send(sendBlock(dest), dest)
    schedule.receive(recvBlock(source), source)
  }
  schedule.copy(sendBlock(rank), recvBlock(rank))
}

/** One exchange at a time: P − 1 rounds. */
export function pairwise(shape: Shape, schedule: ScheduleBuilder): void {
  linear({ ...shape, maxRequests: 1 }, schedule)
}

/**
 * A block that must go d ranks ahead makes one hop for each bit of d, packed with all others that make that hop:
 * ⌈log₂ P⌉ rounds of about P / 2 blocks. Between hops it waits where the block from d ranks behind will end.
 */
export function bruck({ rank, size, bytes, sendBlock, recvBlock }: Shape, schedule: ScheduleBuilder): void {
  const resting = (distance: number) => recvBlock(mod(rank - distance, size))
  schedule.copy(sendBlock(rank), recvBlock(rank))
  for (let hop = 1; hop < size; hop *= 2) {
    const moving = range(size).filter((distance) => distance & hop)
    const outgoing = schedule.spare(moving.length * bytes, 0)
    const incoming = schedule.spare(moving.length * bytes, 1)
    moving.forEach((distance, index) => {
      const block = distance % hop === 0 ? sendBlock(mod(rank + distance, size)) : resting(distance)
      schedule.copy(block, part(outgoing, index * bytes, bytes))
    })
    schedule.send(outgoing, mod(rank + hop, size))
    schedule.receive(incoming, mod(rank - hop, size))
    schedule.wait()
    for (const [index, distance] of moving.entries())
      schedule.copy(part(incoming, index * bytes, bytes), resting(distance))
  }
}
