// Whether shapes touch a common byte, exactly. Reasoning about bounds and strides settles regular shapes in a few
// steps. Once it has taken as many steps as there are runs, listing and sorting the runs is the cheaper way.
import type { List, Placed, Repeat, Shape } from './shape.ts'

const FREE_STEPS = 64

/** Once this is negative every search gives up with `true`, which its caller then checks by sorting. */
let stepsLeft = 0

export function overlapsItself(shape: Shape): boolean {
  shape.overlapsItself ??= shape.bytes > shape.high - shape.low || searchItself(shape)
  return shape.overlapsItself
}

function searchItself(shape: Shape): boolean {
  if (shape.form === 'run') return false
  if (shape.form === 'repeat' ? overlapsItself(shape.child) : shape.children.some(overlapsItself)) return true
  if (shape.form === 'list' && ascends(shape)) return false
  stepsLeft = FREE_STEPS + shape.runs
  const found =
    shape.form === 'repeat'
      ? meetsAny(shape.child, shape.child, 0, shape.stride, 1, shape.count - 1)
      : shape.children.some((child, i) => {
          for (let j = 0; j < i; j++)
            if (meets(child, shape.children[j], shape.offsets[j] - shape.offsets[i])) return true
          return false
        })
  if (stepsLeft >= 0) return found
  const { starts, ends } = sortedRuns(shape, 0)
  return starts.some((start, i) => i > 0 && start < ends[i - 1])
}

function ascends({ offsets, children }: List): boolean {
  return children.every((child, i) => i === 0 || offsets[i] + child.low >= offsets[i - 1] + children[i - 1].high)
}

/** What sorting last showed, since an exchange in a loop asks the same question each time. */
const sorted = new WeakMap<Shape, WeakMap<Shape, { readonly distance: number; readonly found: boolean }>>()

export function placesOverlap({ shape: a, offset: from }: Placed, { shape: b, offset: to }: Placed): boolean {
  const distance = to - from
  if (a.high <= distance + b.low || distance + b.high <= a.low) return false
  stepsLeft = FREE_STEPS
  let found = meets(a, b, distance)
  if (stepsLeft >= 0) return found
  const known = sorted.get(a)?.get(b)
  if (known?.distance === distance) return known.found
  stepsLeft = a.runs + b.runs
  found = meets(a, b, distance)
  if (stepsLeft < 0) found = runsMeet(sortedRuns(a, 0), sortedRuns(b, distance))
  sorted.set(a, (sorted.get(a) ?? new WeakMap()).set(b, { distance, found }))
  return found
}

/** Whether `a` meets `b`, whose origin is `distance` further on. */
function meets(a: Shape, b: Shape, distance: number): boolean {
  if (--stepsLeft < 0) return true
  if (a.high <= distance + b.low || distance + b.high <= a.low) return false
  if (a.form === 'run' && b.form === 'run') return true
  if (a.form === 'repeat' && b.form === 'repeat' && a.stride === b.stride) {
    // Only the difference between their indices matters.
    return meetsAny(a.child, b.child, distance, a.stride, 1 - a.count, b.count - 1)
  }
  if (b.form === 'run' || (a.form !== 'run' && coarseness(a) > coarseness(b))) return meets(b, a, -distance)
  if (b.form === 'repeat') return meetsAny(a, b.child, distance, b.stride, 0, b.count - 1)
  for (let i = 0; i < b.children.length; i++) if (meets(a, b.children[i], distance + b.offsets[i])) return true
  return false
}

function coarseness(shape: Repeat | List): number {
  return shape.form === 'list' ? Infinity : Math.abs(shape.stride)
}

/** Whether `a` meets `b` at `distance + i × stride`, for any i from `first` to `last`. */
function meetsAny(a: Shape, b: Shape, distance: number, stride: number, first: number, last: number): boolean {
  if (stride === 0) return meets(a, b, distance)
  const below = (a.low - b.high - distance) / stride
  const above = (a.high - b.low - distance) / stride
  const end = Math.min(last, Math.ceil(Math.max(below, above)))
  for (let i = Math.max(first, Math.floor(Math.min(below, above))); i <= end; i++) {
    if (meets(a, b, distance + i * stride)) return true
  }
  return false
}

interface Runs {
  readonly starts: Float64Array
  readonly ends: Float64Array
}

/** Sorting starts and ends apart re-pairs them, but keeps how often each byte is covered. */
function sortedRuns(whole: Shape, origin: number): Runs {
  const starts = new Float64Array(whole.runs)
  const ends = new Float64Array(whole.runs)
  let count = 0
  const visit = (shape: Shape, at: number): void => {
    if (shape.form === 'run') {
      starts[count] = at
      ends[count++] = at + shape.bytes
    } else if (shape.form === 'repeat') for (let i = 0; i < shape.count; i++) visit(shape.child, at + i * shape.stride)
    else for (let i = 0; i < shape.children.length; i++) visit(shape.children[i], at + shape.offsets[i])
  }
  visit(whole, origin)
  return { starts: starts.sort(), ends: ends.sort() }
}

function runsMeet(a: Runs, b: Runs): boolean {
  for (let i = 0, j = 0; i < a.starts.length && j < b.starts.length; ) {
    if (a.ends[i] <= b.starts[j]) i++
    else if (b.ends[j] <= a.starts[i]) j++
    else return true
  }
  return false
}
