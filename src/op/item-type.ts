import { BYTES, ELEMENTS, type Kind } from '../datatype/element.ts'
import type { Layout } from '../datatype/layout.ts'

/** What an operation combines: a number, a complex number, or a packed tuple of numbers. */
export interface ItemType {
  /** A number's is its kind. */
  readonly id: number
  /** Such as `float64`, `complex128` or `(float64, int32)`. */
  readonly name: string
  readonly form: 'number' | 'complex' | 'tuple'
  /** The kind of each element, in order. */
  readonly fields: readonly Kind[]
  /** The kind of array that holds such items: `BYTES` if their fields differ. */
  readonly kind: Kind
  readonly bytes: number
}

const known = new Map<string, ItemType>()

function itemType(name: string, form: ItemType['form'], fields: readonly Kind[]): ItemType {
  let type = known.get(name)
  if (type === undefined) {
    const kind = fields.every((field) => field === fields[0]) ? fields[0] : BYTES
    const bytes = fields.reduce((sum, field) => sum + (1 << ELEMENTS[field].shift), 0)
    type = { id: known.size, name, form, fields, kind, bytes }
    known.set(name, type)
  }
  return type
}

/** Indexed by kind. */
export const NUMBER_TYPES: readonly ItemType[] = ELEMENTS.map(({ name }, kind) => itemType(name, 'number', [kind]))

export function isFloat(kind: Kind): boolean {
  return ELEMENTS[kind].name.startsWith('float')
}

export const COMPLEX_TYPES: readonly ItemType[] = NUMBER_TYPES.filter(({ kind }) => isFloat(kind)).map(
  ({ kind, bytes }) => itemType(`complex${bytes * 16}`, 'complex', [kind, kind]),
)

export function typeNamed(name: string): ItemType | undefined {
  return known.get(name)
}

export function tupleType(fields: readonly Kind[]): ItemType {
  return itemType(`(${fields.map((field) => ELEMENTS[field].name).join(', ')})`, 'tuple', fields)
}

export function itemTypeOf(layout: Layout): ItemType {
  return NUMBER_TYPES[layout.kind]
}
