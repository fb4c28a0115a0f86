// The operands and results of the atomic calls.
import { ELEMENTS, isBigInt, isFloat, type Kind, specialize, type TypedArray } from '../datatype/element.ts'
import { Region } from '../datatype/region.ts'
import type { Value } from '../engine/window.ts'
import { callError, describeValue } from '../errors.ts'

const FLOATS = ELEMENTS.reduce((bits, _, kind) => bits | (+isFloat(kind) << kind), 0)
const BIGINTS = ELEMENTS.reduce((bits, _, kind) => bits | (+isBigInt(kind) << kind), 0)

/** A value that an array of `kind` takes, wrapping an integer and rounding a float. */
export function checkValue(value: unknown, kind: Kind): Value {
  const plain = (FLOATS >> kind) & 1 ? typeof value === 'number' : Number.isSafeInteger(value)
  return plain && ((BIGINTS >> kind) & 1) === 0 ? (value as number) : checkBigInt(value, kind)
}

function checkBigInt(value: unknown, kind: Kind): bigint {
  const big = ((BIGINTS >> kind) & 1) === 1
  if (big && typeof value === 'bigint') return value
  if (big && Number.isSafeInteger(value)) return BigInt(value as number)
  const wanted = big ? 'a bigint' : isFloat(kind) ? 'a number' : 'an integer'
  throw callError(
    'ERR_TYPE',
    `needs ${wanted} for a window of ${ELEMENTS[kind].name}, but got ${describeValue(value)}.`,
  )
}

/** One element, as a region. */
class Scalar {
  readonly region: Region
  readonly read: () => Value
  readonly write: (value: Value) => Region

  constructor(kind: Kind) {
    const { name, shift, Type } = ELEMENTS[kind]
    const array = new Type(new ArrayBuffer(1 << shift))
    const source = '(array, region) => [() => array[0], (value) => ((array[0] = value), region)]'
    const make = specialize<(array: TypedArray, region: Region) => [Scalar['read'], Scalar['write']]>(name, source)
    this.region = new Region().bind(array)
    ;[this.read, this.write] = make(array, this.region)
  }
}

interface Scalars {
  readonly operand: Scalar
  readonly expected: Scalar
  readonly old: Scalar
}

const byKind: Scalars[] = []

export function scalarsOf(kind: Kind): Scalars {
  byKind[kind] ??= { operand: new Scalar(kind), expected: new Scalar(kind), old: new Scalar(kind) }
  return byKind[kind]
}
