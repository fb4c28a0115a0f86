import { ELEMENTS, isBigInt, isFloat, type Kind, specialize, type TypedArray } from '../datatype/element.ts'
import { Region } from '../datatype/region.ts'
import { callError, describeValue } from '../errors.ts'

type Value = number | bigint

/** One element, as a region. */
export class Scalar {
  readonly region: Region
  readonly read: () => Value
  /** Checks that it is a value of this type; like an array, it wraps an integer and rounds a float. */
  readonly write: (value: unknown) => Region

  constructor(kind: Kind) {
    const { name, shift, Type } = ELEMENTS[kind]
    const array = new Type(new ArrayBuffer(1 << shift))
    const big = isBigInt(kind)
    const float = isFloat(kind)
    const store = specialize<(array: TypedArray, value: Value) => void>(name, '(array, value) => { array[0] = value }')
    this.region = new Region().bind(array)
    this.read = specialize<(array: TypedArray) => () => Value>(name, '(array) => () => array[0]')(array)
    this.write = (value) => {
      if (!(typeof value === 'bigint' ? big : float ? typeof value === 'number' : Number.isSafeInteger(value))) {
        const wanted = big ? 'a bigint' : float ? 'a number' : 'an integer'
        throw callError('ERR_TYPE', `needs ${wanted} for a window of ${name}, but got ${describeValue(value)}.`)
      }
      store(array, big ? BigInt(value as Value) : (value as number))
      return this.region
    }
  }
}

/** The operands of an atomic call. */
export interface Scalars {
  readonly operand: Scalar
  readonly expected: Scalar
  readonly old: Scalar
}

const byKind: Scalars[] = []

export function scalarsOf(kind: Kind): Scalars {
  byKind[kind] ??= { operand: new Scalar(kind), expected: new Scalar(kind), old: new Scalar(kind) }
  return byKind[kind]
}
