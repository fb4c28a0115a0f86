import {
  BYTES,
  byteLengthOf,
  ELEMENTS,
  kindOf,
  NOT_AN_ARRAY,
  shareElements,
  type TypedArray,
} from '../datatype/element.ts'
import type { Layout } from '../datatype/layout.ts'
import { overlap, Region } from '../datatype/region.ts'
import { callError, current } from '../errors.ts'
import { BXOR, Op } from './op.ts'
import { checkSameNumbers, reducerFor } from './reducer.ts'

/** Sets each item of `inout` to `input ∘ inout`, on this rank alone (MPI 4.1, section 6.9.7). */
export function reduceLocal(input: TypedArray | Layout, inout: TypedArray | Layout, op: Op): void {
  current.call = 'reduceLocal'
  if (!reducedAsArrays(input as TypedArray, inout as TypedArray, op)) reduceAsRegions(input, inout, op)
}

/** The usual call: a pair that has been used before, on plain arrays with which nothing is wrong. */
function reducedAsArrays(input: TypedArray, inout: TypedArray, op: Op): boolean {
  const kind = kindOf(inout)
  if (kind === NOT_AN_ARRAY || kindOf(input) !== kind || !(op instanceof Op) || op.id > BXOR.id) return false
  const reducer = op.reducers[kind]
  const bytes = byteLengthOf(inout)
  if (reducer === undefined || bytes === 0 || byteLengthOf(input) !== bytes) return false
  return shareElements(kind, input, inout) === false && reducer.combineArrays(input, inout, bytes)
}

function reduceAsRegions(input: TypedArray | Layout, inout: TypedArray | Layout, op: Op): void {
  // Fresh regions, since a user's operation may call this from inside another reduction.
  const from = new Region().bind(input)
  const to = new Region().bindWritable(inout)
  if (from.kind !== to.kind && from.kind !== BYTES && to.kind !== BYTES) {
    const [given, held] = [from, to].map(({ kind }) => ELEMENTS[kind].name)
    throw callError('ERR_TYPE', `got ${given} as input but ${held} as inout. Pass buffers of one type.`)
  }
  if (from.bytes !== to.bytes) {
    throw callError('ERR_COUNT', `got ${from.bytes} bytes of input but ${to.bytes} of inout. Pass buffers of one size.`)
  }
  if (from.kind === to.kind) checkSameNumbers(from, to)
  const reducer = reducerFor(op, to.kind === BYTES && to.layout === undefined ? from : to)
  if (sharesBytes(from, to)) throw callError('ERR_BUFFER', 'got an input that overlaps inout. Pass a copy of it.')
  reducer.combine(from, 0, to, 0, to, 0, to.bytes)
}

/** Plain arrays are never asked for their addresses, which would cost as much as reducing a few kilobytes. */
function sharesBytes(from: Region, to: Region): boolean {
  const plain = from.kind === to.kind && from.array !== undefined && to.array !== undefined
  return (
    (plain ? shareElements(to.kind, from.array as TypedArray, to.array as TypedArray) : undefined) ?? overlap(from, to)
  )
}
