import koffi from 'koffi'
import { ELEMENTS, type Kind, type TypedArray } from './element.ts'

/** How far past an address its mapping is sure to reach. */
export const REACH = 2 ** 30

/** koffi aborts on a view of address 0, and no system maps the first page. */
const LOWEST_BASE = 4096

/** A stretch of this process's address space, of which only the parts that something keeps alive may be touched. */
export class Mapping {
  /** Mappings are numbered from 0. */
  readonly id: number = mappings.size
  readonly base: number
  readonly buffer: ArrayBuffer
  readonly words: Float64Array
  /** The same memory as an array of each kind. */
  readonly views: readonly TypedArray[]

  constructor(readonly slot: number) {
    this.base = Math.max(slot * REACH, LOWEST_BASE)
    this.buffer = koffi.view(BigInt(this.base), (slot + 2) * REACH - this.base)
    this.words = new Float64Array(this.buffer)
    this.views = ELEMENTS.map(({ Type }) => new Type(this.buffer))
  }
}

// A view from koffi costs a garbage collection and is not freed while a rank blocks, so each is made once.
const mappings = new Map<number, Mapping>()
const recent: (Mapping | undefined)[] = new Array(64).fill(undefined)

/** The mapping that holds `address` and the `REACH` bytes after it, all at indices below 2^31. */
export function mappingAt(address: number): Mapping {
  const slot = Math.floor(address / REACH) | 0
  const mapping = recent[slot & 63]
  return mapping !== undefined && mapping.slot === slot ? mapping : findMapping(slot)
}

function findMapping(slot: number): Mapping {
  const mapping = mappings.get(slot) ?? new Mapping(slot)
  mappings.set(slot, mapping)
  recent[slot & 63] = mapping
  return mapping
}

/** An array over memory that something else keeps alive. The address must be a multiple of the element's size. */
export function arrayAt(kind: Kind, address: number, length: number): TypedArray {
  const { Type, shift } = ELEMENTS[kind]
  const bytes = length * (1 << shift)
  if (bytes === 0) return new Type(new ArrayBuffer(0))
  if (bytes > REACH) return new Type(koffi.view(BigInt(address), bytes))
  const { base, buffer } = mappingAt(address)
  return new Type(buffer, address - base, length)
}
