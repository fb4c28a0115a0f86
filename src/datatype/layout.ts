import { callError, describeValue } from '../errors.ts'
import type { Kind, TypedArray } from './element.ts'
import type { Region } from './region.ts'

/** Any buffer that is not a plain typed array: a `view`, a `span` or a `zip`. */
export abstract class Layout {
  /** @internal The size of its data once packed. */
  abstract readonly bytes: number
  /** @internal The packed size of one item, the unit of `blocks` and `Status.count`. */
  abstract readonly itemBytes: number
  /** @internal The kind of all its elements, or `BYTES` if they differ. */
  abstract readonly kind: Kind
  /** @internal Every array that it touches. */
  abstract readonly arrays: readonly TypedArray[]
  /** @internal An array of `kind` that holds just its data, in order, if there is one. */
  abstract readonly contiguous: TypedArray | undefined
  /** @internal Its runs at absolute addresses, as flat integers that a peer can read. */
  abstract plan(): Float64Array
  /** @internal The type signature of the first `bytes` of its data: their kind, or a negative hash if they mix kinds. */
  abstract signature(bytes: number): number
  /** @internal Throws unless it can be received into. */
  abstract checkWritable(): void
}

/** The layout of a buffer argument that is not one of the ten plain arrays. */
export function layoutOf(buffer: unknown): Layout {
  if (buffer instanceof Layout) return buffer
  throw callError('ERR_BUFFER', `needs a typed array, such as a Float64Array, but got ${describeValue(buffer)}.`)
}

/** Copies where at least one side has a plan. Offsets count from each region's start. */
export function copyPlanned(_to: Region, _toOffset: number, _from: Region, _fromOffset: number, _bytes: number): void {
  throw callError('ERR_INTERN', 'has no copier')
}

/** Whether two regions, at least one with a plan, touch a common byte. */
export function plansOverlap(_a: Region, _b: Region): boolean {
  throw callError('ERR_INTERN', 'has no copier')
}
