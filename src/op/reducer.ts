import type { Region } from '../datatype/region.ts'
import type { Op } from './op.ts'

/** One operation on one type of item: what every reduction, `reduceLocal` and `accumulate` call. */
export interface Reducer {
  readonly op: Op
  /** The packed bytes of one item. Data may be split only between items. */
  readonly itemBytes: number
  /**
   * out = left ∘ right over `bytes` of packed items, `left` being from the lower ranks. The regions may be of any
   * form, a peer's too, and `out` may be the very same bytes as either operand.
   */
  combine(
    left: Region,
    leftOffset: number,
    right: Region,
    rightOffset: number,
    out: Region,
    outOffset: number,
    bytes: number,
  ): void
}

/**
 * The reducer for `op` on the items of `data`, or `ERR_OP` if there is none. It is called on every reduction, so it
 * allocates nothing, and gives the same object for the same pair.
 */
export function reducerFor(_op: unknown, _data: Region): Reducer {
  throw new Error('no operations yet')
}
