import { ELEMENTS, type Kind, specialize, type TypedArray } from '../../datatype/element.ts'
import type { Value } from '../window.ts'

/** The loads and stores of the calls on one element, compiled for one type of array. */
export interface ElementAccess {
  readonly operand: TypedArray
  /** Puts `value` in `operand`, and gives what it is to be combined with. */
  readonly fetch: (array: TypedArray, index: number, value: Value) => Value
  readonly swap: (array: TypedArray, index: number, expected: Value, replacement: Value) => Value
}

const SOURCE = `(operand) => ({
  operand,
  fetch(array, index, value) {
    operand[0] = value
    return array[index]
  },
  swap(array, index, expected, replacement) {
    operand[0] = expected
    const old = array[index]
    if (Object.is(old, operand[0])) array[index] = replacement
    return old
  },
})`

const byKind: ElementAccess[] = []

export function elementAccessOf(kind: Kind): ElementAccess {
  const { name, shift, Type } = ELEMENTS[kind]
  byKind[kind] ??= specialize<(operand: TypedArray) => ElementAccess>(
    name,
    SOURCE,
  )(new Type(new ArrayBuffer(1 << shift)))
  return byKind[kind]
}
