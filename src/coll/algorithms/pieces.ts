import { range } from '../../numbers.ts'
import { coincide, type Piece, part, type ScheduleBuilder } from '../schedule.ts'
import type { Blocks, Shape } from '../shape.ts'

/** A schedule has steps for each segment, so a segment size that would make more than this many is raised. */
export const MAX_SEGMENTS = 65_536

/** Cuts a piece into `count` blocks of whole units, as evenly as can be. */
export function cut(whole: Piece, count: number, unit: number): Blocks {
  const start = (block: number): number => Math.floor(((whole.bytes / unit) * block) / count) * unit
  return (first, blocks = 1) => part(whole, start(first), start(first + blocks) - start(first))
}

/** `count` blocks from `first` on, going round a ring of `size`: two pieces if they pass its end. */
export function around(blocks: Blocks, first: number, count: number, size: number): Piece[] {
  const beforeEnd = size - first
  return count <= beforeEnd ? [blocks(first, count)] : [blocks(first, beforeEnd), blocks(0, count - beforeEnd)]
}

/** Blocks as large as these that lie end to end: the same ones if they do, else fresh memory. */
export function lineUp(block: Blocks, size: number, schedule: ScheduleBuilder): Blocks {
  const starts = [0]
  for (let rank = 0; rank < size; rank++) starts.push(starts[rank] + block(rank).bytes)
  const inLine = range(size).every((rank) => block(rank).offset === block(0).offset + starts[rank])
  const whole = inLine ? block(0) : schedule.scratch(starts[size])
  return (first, count = 1) => part(whole, starts[first], starts[first + count] - starts[first])
}

/** The segment size in whole units, halves rounded down as in Open MPI; 0 if the message is not to be split. */
export function segmentBytes({ segmentSize, unit, bytes }: Pick<Shape, 'segmentSize' | 'unit' | 'bytes'>): number {
  if (segmentSize < unit || segmentSize >= bytes) return 0
  return Math.max(Math.ceil(segmentSize / unit - 0.5), Math.ceil(bytes / unit / MAX_SEGMENTS)) * unit
}

/** The stages of a pipeline. There is always one, even of no bytes. */
export function segments(shape: Shape, whole: Piece): Piece[] {
  const step = segmentBytes(shape)
  if (step === 0) return [whole]
  return range(Math.ceil(whole.bytes / step)).map((index) =>
    part(whole, index * step, Math.min(step, whole.bytes - index * step)),
  )
}

/**
 * total = the operands of `sources`, combined from left to right. This rank's is `own`, which may be `total`; the
 * others are received one at a time, straight into `total` while that holds nothing.
 */
export function combine(
  schedule: ScheduleBuilder,
  rank: number,
  sources: readonly number[],
  own: Piece,
  total: Piece,
): void {
  let writable = !coincide(own, total)
  let soFar: Piece | undefined
  for (const source of sources) {
    let operand = own
    if (source === rank) writable = true
    else {
      if (writable) operand = soFar && coincide(soFar, total) ? schedule.spare(own.bytes) : total
      else operand = schedule.spare(own.bytes, soFar ? 1 : 0)
      schedule.receive(operand, source)
      schedule.wait()
    }
    const result: Piece = soFar === undefined ? operand : writable ? total : soFar
    if (soFar) schedule.reduce(soFar, operand, result)
    soFar = result
  }
  schedule.copy(soFar ?? own, total)
}

/** total = this rank's operand and a peer's, in rank order, so that both ranks would get the same bits. */
export function combineWith(schedule: ScheduleBuilder, rank: number, peer: number, own: Piece, total: Piece): void {
  combine(schedule, rank, rank < peer ? [rank, peer] : [peer, rank], own, total)
}
