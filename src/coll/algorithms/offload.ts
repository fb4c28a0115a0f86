import type { Algorithm } from '../shape.ts'
import { cut } from './pieces.ts'
import { others } from './ranks.ts'

/**
 * Only the `workers` do arithmetic, a slice each, so the operation must be commutative. In round d a worker hears
 * from the rank d behind it, so no rank sends to two at once; then it hands out its slice of the result. That is P
 * rounds, in which each of W workers combines (P − 1) / W times the message.
 */
export function onWorkers(workers: readonly number[], toAll: boolean): Algorithm {
  return ({ rank, size, root, unit, send, recv }, schedule) => {
    const slices = new Map(workers.map((worker, slice) => [worker, slice]))
    const input = cut(send, workers.length, unit)
    const output = cut(recv, workers.length, unit)
    const wantsResult = (member: number): boolean => toAll || member === root
    const mine = slices.get(rank)
    const own = mine === undefined ? undefined : input(mine)
    const total = own && (wantsResult(rank) ? output(mine as number) : schedule.scratch(own.bytes))

    for (let distance = 1; distance < size; distance++) {
      const dest = (rank + distance) % size
      const theirs = slices.get(dest)
      if (theirs !== undefined) schedule.send(input(theirs), dest)
      if (!own || !total) continue
      const arrived = schedule.spare(own.bytes)
      schedule.receive(arrived, (rank + size - distance) % size)
      schedule.wait()
      schedule.reduce(arrived, distance === 1 ? own : total, total)
    }
    schedule.wait()

    for (const peer of others(rank, size)) {
      const theirs = slices.get(peer)
      if (total && wantsResult(peer)) schedule.send(total, peer)
      if (theirs !== undefined && wantsResult(rank)) schedule.receive(output(theirs), peer)
    }
  }
}
