import { BYTES, ELEMENTS, kindOf, lengthOf, NOT_AN_ARRAY, shareElements, type TypedArray } from '../datatype/element.ts'
import type { Layout } from '../datatype/layout.ts'
import { overlap, Region } from '../datatype/region.ts'
import { callError, current } from '../errors.ts'
import { BXOR, type Op } from './op.ts'
import { checkSameNumbers, knownReducer, reducerFor } from './reducer.ts'

/** Sets each item of `inout` to `input ∘ inout`, on this rank alone (MPI 4.1, section 6.9.7). */
export function reduceLocal(input: TypedArray | Layout, inout: TypedArray | Layout, op: Op): void {
  current.call = 'reduceLocal'
  if (!reducedAsArrays(input as TypedArray, inout as TypedArray, op)) reduceAsRegions(input, inout, op)
}

/** The usual call: a pair that has been used before, on plain arrays with which nothing is wrong. */
function reducedAsArrays(input: TypedArray, inout: TypedArray, op: Op): boolean {
  const kind = kindOf(inout)
  const reducer = kind === NOT_AN_ARRAY || kindOf(input) !== kind ? undefined : knownReducer(op, kind)
  if (reducer === undefined || op.id > BXOR.id) return false
  const count = lengthOf(inout)
  if (count === 0 || lengthOf(input) !== count || shareElements(kind, input, inout) !== false) return false
  reducer.combineArrays(input, inout, 0, count)
  return true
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
