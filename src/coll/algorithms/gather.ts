import { mod } from '../../numbers.ts'
import { NOTHING, type Piece, part, type ScheduleBuilder } from '../schedule.ts'
import type { Blocks, Shape } from '../shape.ts'
import { around, segmentBytes } from './pieces.ts'
import { others } from './ranks.ts'
import { binomialSpan, binomial as binomialTree, nodeIn } from './trees.ts'

/** Every rank sends to the root: one round. */
export function linear({ rank, size, root, send, recvBlock }: Shape, schedule: ScheduleBuilder): void {
  if (rank === root) {
    for (const peer of others(root, size)) schedule.receive(recvBlock(peer), peer)
    schedule.copy(send, recvBlock(root))
  } else schedule.send(send, root)
}

/** The root calls each rank in turn, and calls the next once a first segment has come, so it is never flooded. */
export function linearSync(shape: Shape, schedule: ScheduleBuilder): void {
  const { rank, size, root, bytes, send, recvBlock } = shape
  const head = segmentBytes(shape) || bytes
  if (rank !== root) {
    schedule.receive(NOTHING, root)
    schedule.wait()
    schedule.send(part(send, 0, head), root)
    if (head < bytes) schedule.send(part(send, head), root)
    return
  }
  for (const peer of others(root, size)) {
    schedule.receive(part(recvBlock(peer), 0, head), peer)
    schedule.send(NOTHING, peer)
    schedule.wait()
    if (head < bytes) schedule.receive(part(recvBlock(peer), head), peer)
  }
  schedule.copy(send, recvBlock(root))
}

/** Each rank collects the blocks of its binomial subtree and passes them up: ⌈log₂ P⌉ steps. */
export function binomial(shape: Shape, schedule: ScheduleBuilder): void {
  const { rank, root, send, recvBlock } = shape
  const blocks = rank === root ? recvBlock : subtreeBlocks(shape, schedule, send)
  schedule.copy(send, blocks(rank))
  collect(shape, schedule, blocks)
}

/** Moves blocks up a binomial tree. Each rank starts with its own in place. */
export function collect(shape: Shape, schedule: ScheduleBuilder, blocks: Blocks): void {
  const { parent, children } = nodeIn(binomialTree, shape)
  for (const child of children) for (const piece of subtree(shape, blocks, child)) schedule.receive(piece, child)
  schedule.wait()
  if (parent !== undefined) for (const piece of subtree(shape, blocks, shape.rank)) schedule.send(piece, parent)
}

/** The blocks of the binomial subtree under `top`. */
export function subtree(shape: Shape, blocks: Blocks, top: number): Piece[] {
  return around(blocks, top, binomialSpan(top, shape), shape.size)
}

/** Room for the blocks of this rank's binomial subtree. A leaf needs only its `own`. */
export function subtreeBlocks(shape: Shape, schedule: ScheduleBuilder, own: Piece): Blocks {
  const { rank, size, bytes } = shape
  const span = binomialSpan(rank, shape)
  const room = span === 1 ? own : schedule.scratch(span * bytes)
  return (first, count = 1) => part(room, mod(first - rank, size) * bytes, count * bytes)
}
