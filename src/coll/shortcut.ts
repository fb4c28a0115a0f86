// The steps of a schedule that need no request: copies, reductions, and short messages that the lane takes at once.
import { copy, Region } from '../datatype/region.ts'
import type { Lane } from '../engine/engine.ts'
import { COPY, type Instruction, type Program, REDUCE, SCRATCH, SEND, SEND_AREA, WAIT } from './instructions.ts'

const piece = new Region()

/**
 * Takes steps from `next` on, and gives the first that it could not take. No transfer may be pending. If `patient`,
 * it spins briefly for each message.
 */
export function takeShortcut(
  program: Program,
  send: Region,
  recv: Region,
  scratch: Region,
  tag: number,
  next: number,
  patient: boolean,
): number {
  const { steps, channel } = program
  const lane = channel.lane as Lane
  program.fingerprint.mark(channel)
  for (; next < steps.length; next++) {
    const step = steps[next]
    const { action } = step
    if (action === WAIT) continue
    if (action === COPY || action === REDUCE) {
      workLocally(program, step, send, recv, scratch)
      continue
    }
    const area = areaOf(step.toArea, send, recv, scratch)
    const array = area.plainArray
    const { kind, shift } = area
    const count = step.bytes >> shift
    if (array === undefined || (program.offsetBits & ((1 << shift) - 1)) !== 0) {
      if (!movePiece(lane, step, area, tag, patient)) break
    } else if (action === SEND) {
      if (!lane.put(array, kind, step.toOffset >> shift, count, step.peer, tag)) break
    } else if (step.feeds === undefined) {
      if (!lane.take(array, kind, step.toOffset >> shift, count, step.peer, tag, patient)) break
    } else {
      const at = lane.peek(kind, count, step.peer, tag, patient)
      if (at < 0) break
      try {
        reduceFrom(lane.memory[kind], at, program, step, send, recv, scratch)
      } finally {
        lane.drop()
      }
      next += 2
    }
  }
  return next
}

function movePiece(lane: Lane, step: Instruction, area: Region, tag: number, patient: boolean): boolean {
  piece.slice(area, step.toOffset, step.bytes)
  const moved =
    step.action === SEND ? lane.putFrom(piece, step.peer, tag) : lane.takeInto(piece, step.peer, tag, patient)
  piece.release()
  return moved
}

export function areaOf(area: number, send: Region, recv: Region, scratch: Region): Region {
  return area === SEND_AREA ? send : area === SCRATCH ? scratch : recv
}

/** Takes a step that copies or reduces. */
export function workLocally(
  { reducer }: Program,
  step: Instruction,
  send: Region,
  recv: Region,
  scratch: Region,
): void {
  const to = areaOf(step.toArea, send, recv, scratch)
  const left = areaOf(step.leftArea, send, recv, scratch)
  if (step.action === COPY) copy(to, step.toOffset, left, step.leftOffset, step.bytes)
  else {
    const right = areaOf(step.rightArea, send, recv, scratch)
    reducer?.combine(left, step.leftOffset, right, step.rightOffset, to, step.toOffset, step.bytes)
  }
}

/** Makes the reduction that a receive feeds, with that operand read where it arrived. */
function reduceFrom(
  arrived: Region,
  at: number,
  { reducer }: Program,
  receive: Instruction,
  send: Region,
  recv: Region,
  scratch: Region,
): void {
  const step = receive.feeds as Instruction
  const onLeft = step.leftArea === SCRATCH && step.leftOffset === receive.toOffset
  reducer?.combine(
    onLeft ? arrived : areaOf(step.leftArea, send, recv, scratch),
    onLeft ? at : step.leftOffset,
    onLeft ? areaOf(step.rightArea, send, recv, scratch) : arrived,
    onLeft ? step.rightOffset : at,
    areaOf(step.toArea, send, recv, scratch),
    step.toOffset,
    step.bytes,
  )
}
