import { floorPowerOfTwo, mod } from '../../numbers.ts'
import type { ScheduleBuilder } from '../schedule.ts'
import type { Delegate, Shape } from '../shape.ts'
import { linear as gatherLinear } from './gather.ts'
import { around, lineUp } from './pieces.ts'
import { others } from './ranks.ts'

/** Fits an algorithm that moves runs of blocks to `allgatherv`, whose blocks may lie anywhere. */
export function withAnyLayout<Rest extends unknown[]>(
  algorithm: (shape: Shape, schedule: ScheduleBuilder, ...rest: Rest) => void,
): typeof algorithm {
  return (shape, schedule, ...rest) => {
    const recvBlock = lineUp(shape.recvBlock, shape.size, schedule)
    algorithm({ ...shape, recvBlock }, schedule, ...rest)
    schedule.wait()
    for (let rank = 0; rank < shape.size; rank++) schedule.copy(recvBlock(rank), shape.recvBlock(rank))
  }
}

/** Rank 0 gathers, then broadcasts. */
export function gatherBcast(shape: Shape, schedule: ScheduleBuilder, delegate: Delegate): void {
  const all = shape.recvBlock(0, shape.size)
  gatherLinear(shape, schedule)
  schedule.wait()
  delegate('bcast', { ...shape, bytes: all.bytes, send: all, recv: all }, schedule)
}

/** Every rank sends its block to every other: one round. */
export function direct({ rank, size, send, recvBlock }: Shape, schedule: ScheduleBuilder): void {
  const peers = others(rank, size)
  for (const peer of peers) schedule.send(send, peer)
  for (const peer of peers.toReversed()) schedule.receive(recvBlock(peer), peer)
  schedule.copy(send, recvBlock(rank))
}

/** Each rank passes on the block it has just received: P − 1 rounds, only between neighbours. */
export function ring({ rank, size, send, recvBlock }: Shape, schedule: ScheduleBuilder): void {
  const left = mod(rank - 1, size)
  const right = mod(rank + 1, size)
  schedule.copy(send, recvBlock(rank))
  for (let round = 0; round < size - 1; round++) {
    schedule.send(recvBlock(mod(rank - round, size)), right)
    schedule.receive(recvBlock(mod(left - round, size)), left)
    schedule.wait()
  }
}

/** Ranks 1, 2, 4, … apart swap all they have: log₂ P rounds, for a power of two. */
export function recursiveDoubling({ rank, size, send, recvBlock }: Shape, schedule: ScheduleBuilder): void {
  schedule.copy(send, recvBlock(rank))
  for (let held = 1; held < size; held *= 2) {
    const peer = rank ^ held
    schedule.send(recvBlock(rank & -held, held), peer)
    schedule.receive(recvBlock(peer & -held, held), peer)
    schedule.wait()
  }
}

/**
 * Each rank holds a run of blocks that starts with its own, and multiplies it by the radix in each round, from the
 * ranks that follow: ⌈log P⌉ rounds. Rank 3 of five, radix 2, holds 3, then 3 4, then 3 4 0 1, then all.
 */
export function bruck({ rank, size, fanout, send, recvBlock }: Shape, schedule: ScheduleBuilder): void {
  const radix = Math.max(fanout, 2)
  schedule.copy(send, recvBlock(rank))
  for (let held = 1; held < size; held *= radix) {
    for (let distance = held; distance < Math.min(held * radix, size); distance += held) {
      const count = Math.min(held, size - distance)
      const source = mod(rank + distance, size)
      for (const piece of around(recvBlock, rank, count, size)) schedule.send(piece, mod(rank - distance, size))
      for (const piece of around(recvBlock, source, count, size)) schedule.receive(piece, source)
    }
    schedule.wait()
  }
}

/** Pairs swap their blocks, then each rank swaps the newest two with its neighbours in turn: P / 2 rounds, for even P. */
export function neighborExchange({ rank, size, send, recvBlock }: Shape, schedule: ScheduleBuilder): void {
  schedule.copy(send, recvBlock(rank))
  schedule.send(recvBlock(rank), rank ^ 1)
  schedule.receive(recvBlock(rank ^ 1), rank ^ 1)
  schedule.wait()
  const pair = rank & -2
  let newest = recvBlock(pair, 2)
  for (let round = 1; round < size / 2; round++) {
    const side = (rank + round) % 2 === 0 ? 1 : -1
    const peer = mod(rank + side, size)
    schedule.send(newest, peer)
    newest = recvBlock(mod(pair + 2 * side * Math.ceil(round / 2), size), 2)
    schedule.receive(newest, peer)
    schedule.wait()
  }
}

/** As Bruck's, but the distance halves while the data doubles, so most of it goes to near ranks: ⌈log₂ P⌉ rounds. */
export function sparbit({ rank, size, send, recvBlock }: Shape, schedule: ScheduleBuilder): void {
  schedule.copy(send, recvBlock(rank))
  for (let distance = floorPowerOfTwo(size); distance >= 1; distance /= 2) {
    for (let behind = 0; behind + distance < size; behind += 2 * distance) {
      schedule.send(recvBlock(mod(rank - behind, size)), mod(rank + distance, size))
      schedule.receive(recvBlock(mod(rank - behind - distance, size)), mod(rank - distance, size))
    }
    schedule.wait()
  }
}
