import {
  copyElements,
  ELEMENTS,
  type Kind,
  SHIFTS,
  setElements,
  specialize,
  type TypedArray,
} from '../../datatype/element.ts'
import { arrayAt } from '../../datatype/memory.ts'
import { copy, Region } from '../../datatype/region.ts'
import { View } from '../../datatype/view.ts'
import type { ElementKernel } from '../../op/base.ts'
import { NO_OP, REPLACE } from '../../op/op.ts'
import type { Reducer } from '../../op/reducer.ts'
import type { Access, DirectPart, Value } from '../window.ts'
import type { Desk } from './window-desk.ts'
import type { Locks } from './window-locks.ts'
import type { Pace } from './window-pace.ts'

/** Up to this many elements a loop beats `set`, which past this many bytes can be far slower than `copy`. */
const LOOP_ELEMENTS = 8
const SHORT_BYTES = 2048

type Swap = (array: TypedArray, index: number, expected: Value, replacement: Value) => Value

const swaps: Swap[] = []

/** `expected` is first wrapped or rounded, by a store. */
function swapFor(kind: Kind): Swap {
  const { name, shift, Type } = ELEMENTS[kind]
  const source = `(operand) => (array, index, expected, replacement) => {
    operand[0] = expected
    const old = array[index]
    if (Object.is(old, operand[0])) array[index] = replacement
    return old
  }`
  swaps[kind] ??= specialize<(operand: TypedArray) => Swap>(name, source)(new Type(new ArrayBuffer(1 << shift)))
  return swaps[kind]
}

/** One rank's part of a window, as any rank reaches it: at its own addresses. */
export class ThreadsPart implements DirectPart {
  readonly kind: Kind
  readonly bytes: number
  readonly length: number
  readonly shortLength: number
  readonly locks: Locks
  readonly #desk: Desk | undefined
  readonly #pace: Pace
  readonly #array: TypedArray
  readonly #whole = new Region()
  #swap: Swap | undefined = undefined
  /** The latest layout and the latest stretch that were accessed, which cost more to make than to copy. */
  readonly #laidOut = new Region()
  #stretch: TypedArray
  #stretchStart = 0
  #stretchEnd = 0
  /** The byte at which an access starts, in the region that `#locate` gave. */
  #start = 0

  /** Without a `desk`, its owner never helps. */
  constructor(kind: Kind, address: number, bytes: number, locks: Locks, desk: Desk | undefined, pace: Pace) {
    this.#array = this.#stretch = arrayAt(kind, address, bytes / (1 << SHIFTS[kind]))
    this.kind = kind
    this.bytes = this.#whole.bind(this.#array).bytes
    this.length = this.#array.length
    this.shortLength = SHORT_BYTES >> SHIFTS[kind]
    this.locks = locks
    this.#desk = desk
    this.#pace = pace
  }

  store(array: TypedArray, count: number, offset: number): void {
    if (count <= LOOP_ELEMENTS && copyElements(this.kind, this.#array, offset, array, 0, count)) return
    setElements(this.kind, this.#array, offset, array)
  }

  load(array: TypedArray, count: number, offset: number): void {
    if (count <= LOOP_ELEMENTS && copyElements(this.kind, array, 0, this.#array, offset, count)) return
    if (offset !== this.#stretchStart || offset + count !== this.#stretchEnd) {
      this.#stretchStart = offset
      this.#stretchEnd = offset + count
      this.#stretch = this.#array.subarray(offset, offset + count)
    }
    setElements(this.kind, array, 0, this.#stretch)
  }

  accumulate(array: TypedArray, result: TypedArray | undefined, count: number, offset: number, reducer: Reducer): void {
    this.locks.guard()
    try {
      if (result !== undefined) this.load(result, count, offset)
      if (reducer.op === REPLACE) this.store(array, count, offset)
      else if (reducer.op !== NO_OP) reducer.combineArrays(array, this.#array, offset, count)
    } finally {
      this.locks.unguard()
    }
    if (result !== undefined) this.#pace.tick()
  }

  fetchAndOp(value: Value, offset: number, kernel: ElementKernel): Value {
    this.locks.guard()
    const old = kernel(this.#array, offset, value)
    this.locks.unguard()
    this.#pace.tick()
    return old
  }

  compareAndSwap(expected: Value, replacement: Value, offset: number): Value {
    this.#swap ??= swapFor(this.kind)
    this.locks.guard()
    const old = this.#swap(this.#array, offset, expected, replacement)
    this.locks.unguard()
    this.#pace.tick()
    return old
  }

  write(data: Region, access: Access): void {
    this.#transfer(this.#locate(access), this.#start, data, 0, data, access, undefined)
  }

  read(data: Region, access: Access): void {
    this.#transfer(data, 0, this.#locate(access), this.#start, data, access, undefined)
  }

  combine(data: Region, access: Access, reducer: Reducer): void {
    if (reducer.op === REPLACE) this.write(data, access)
    else this.#transfer(this.#locate(access), this.#start, data, 0, data, access, reducer)
  }

  #isPlain({ layout, kind }: Region): boolean {
    return layout === undefined && kind === this.kind
  }

  #transfer(
    to: Region,
    toAt: number,
    from: Region,
    fromAt: number,
    data: Region,
    access: Access,
    reducer?: Reducer,
  ): void {
    const { bytes } = data
    const desk = this.#desk
    if (desk?.isWorthAsking(bytes, data === from && access.lock === undefined) && this.#isPlain(data) && !access.type) {
      desk.share(to.address + toAt, from.address + fromAt, bytes, reducer)
    } else if (reducer === undefined) copy(to, toAt, from, fromAt, bytes)
    else reducer.combine(from, fromAt, to, toAt, to, toAt, bytes)
  }

  #locate({ offset, type, count }: Access): Region {
    const start = offset * (1 << this.#whole.shift)
    this.#start = type === undefined ? start : 0
    if (type === undefined) return this.#whole
    const view = this.#laidOut.layout as View | undefined
    if (view?.type === type && view.count === count && view.origin === start) return this.#laidOut
    return this.#laidOut.bind(new View(this.#array, this.kind, type, count, start))
  }
}
