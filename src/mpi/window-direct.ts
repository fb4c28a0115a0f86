// Most accesses are short and right, between plain arrays of one type. Where ranks share memory they need no regions.
// Each function here declines any other access having done nothing, and leaves it to the general path to report.
import { kindOf, lengthOf, type TypedArray } from '../datatype/element.ts'
import type { DirectPart } from '../engine/window.ts'
import { knownReducer } from '../op/reducer.ts'
import { isIndex } from './checks.ts'
import type { SynchronizedWindow } from './window-sync.ts'

type AnyWindow = SynchronizedWindow<TypedArray>

function partOf({ memory: { direct } }: AnyWindow, target: number): DirectPart | undefined {
  return direct !== undefined && isIndex(target, direct.length) ? direct[target] : undefined
}

/** The buffer's elements if it suits the part, or else 0. */
function countFor(part: DirectPart, buffer: unknown, offset: number): number {
  const count = kindOf(buffer) === part.kind ? lengthOf(buffer as TypedArray) : 0
  return count <= part.shortLength && isIndex(offset, part.length - count + 1) ? count : 0
}

export function movedDirectly(
  window: AnyWindow,
  writes: boolean,
  requested: boolean,
  buffer: unknown,
  target: number,
  offset: number,
): boolean {
  const part = partOf(window, target)
  if (part === undefined) return false
  const count = countFor(part, buffer, offset)
  if (count === 0) return false
  window.epochs.access(target, requested)
  if (writes === true) part.store(buffer as TypedArray, count, offset)
  else {
    part.load(buffer as TypedArray, count, offset)
    // A program may spin on such a request, and a flush lets the engine progress.
    if (requested === true) window.memory.flush(target, true)
  }
  return true
}

/** A `result` is already known to be like `buffer`. */
export function combinedDirectly(
  window: AnyWindow,
  requested: boolean,
  buffer: unknown,
  result: TypedArray | undefined,
  target: number,
  offset: number,
  op: unknown,
): boolean {
  const part = partOf(window, target)
  if (part === undefined) return false
  const count = countFor(part, buffer, offset)
  const reducer = knownReducer(op, part.kind)
  if (count === 0 || reducer === undefined) return false
  window.epochs.access(target, requested)
  part.accumulate(buffer as TypedArray, result, count, offset, reducer)
  return true
}

/** Allows an access to one element of a valid target, and gives its part. */
export function reachElement(
  { memory: { direct }, epochs }: AnyWindow,
  target: number,
  offset: number,
): DirectPart | undefined {
  if (direct === undefined || !isIndex(offset, direct[target].length)) return undefined
  epochs.access(target, false)
  return direct[target]
}
