// Every buffer form, laid over one array whose other bytes must stay as they are.
import assert from 'node:assert/strict'
import * as mpi from 'tsmpi'
import { Datatype, type MpiBuffer, span, view, zip } from 'tsmpi'
import { hash, type Random, range } from './random.ts'

/** The model treats every array as this one; `cast` makes the difference. */
export type Elements = Float64Array
export interface ElementType {
  Array: Float64ArrayConstructor
  datatype: Datatype
  cast(value: number): number
}

export const TYPES = [
  [Int8Array, mpi.INT8],
  [Uint8Array, mpi.UINT8],
  [Int16Array, mpi.INT16],
  [Uint16Array, mpi.UINT16],
  [Int32Array, mpi.INT32],
  [Uint32Array, mpi.UINT32],
  [BigInt64Array, mpi.INT64, BigInt],
  [BigUint64Array, mpi.UINT64, BigInt],
  [Float32Array, mpi.FLOAT32],
  [Float64Array, mpi.FLOAT64],
].map(([Type, datatype, cast = Number]) => ({ Array: Type, datatype, cast })) as ElementType[]

export const [INT32, FLOAT64] = [TYPES[4], TYPES[9]]

/** Numbers from 0 to 100 that any rank can work out from `key`, and that every type holds and sums exactly. */
export function dataOf(count: number, ...key: number[]): Elements {
  const data = new Float64Array(count)
  for (let i = 0, state = hash(...key); i < count; i++) {
    state = (Math.imul(state, 1664525) + 1013904223) | 0
    data[i] = (state >>> 16) % 101
  }
  return data
}

/** Lays `count` elements over an array of 3 × `count` + 2, with `k` from 1 to 3; gives where each element lies. */
type Form = (array: Elements, type: Datatype, count: number, k: number) => [MpiBuffer, (index: number) => number]

export type Forms = Record<string, Form>

const inOrder = (index: number) => index

/** Forms whose items are elements, as `blocks` counts them. */
const ELEMENTWISE: Forms = {
  plain: (array, _, count) => [array.subarray(0, count), inOrder],
  view: (array, type, count, k) => [view(array, type, count, k - 1), (i) => i + k - 1],
  strided: (array, type, count, k) => [view(array, type.resized(0, k * type.size), count), (i) => i * k],
  span(array, _, count, k) {
    const cut = count >> k
    return [
      span(array.subarray(count + 1, count + 1 + cut), array.subarray(cut, count)),
      (i) => (i < cut ? count + 1 + i : i),
    ]
  },
}

const TYPED: Forms = {
  ...ELEMENTWISE,
  backwards: (array, type, count) => [view(array, Datatype.vector(count, 1, -1, type), 1, count), (i) => count - i],
  vector(array, type, count, k) {
    const run = [64, 7, 4, 3, 2, 1].slice(k - 1).find((length) => count % length === 0) as number
    return [view(array, Datatype.vector(count / run, run, run + 1, type), 1), (i) => i + Math.floor(i / run)]
  },
  indexed(array, type, count, k) {
    const cut = count >> k
    const swapped = Datatype.indexed([cut, count - cut], [count + 1, cut], type)
    return [view(array, swapped, 1), (i) => (i < cut ? count + 1 + i : i)]
  },
  zip(array, _, count) {
    const width = [3, 2, 1].find((parts) => count % parts === 0) as number
    const items = count / width
    const parts = range(width).map((part) => array.subarray(part * items, (part + 1) * items))
    return [zip(...parts), (i) => (i % width) * items + Math.floor(i / width)]
  },
}

const { zip: _tuples, ...NUMERIC } = TYPED
const { span: _pieces, ...ZIPPABLE } = ELEMENTWISE
const bytes: Form = (array, type, count) => [Buffer.from(array.buffer, array.byteOffset, count * type.size), inOrder]

export const FORMS = { any: { ...TYPED, bytes }, numeric: NUMERIC, elementwise: ELEMENTWISE, zippable: ZIPPABLE }

export class TestBuffer {
  readonly buffer: MpiBuffer
  lent = false
  readonly #description: string
  readonly #type: ElementType
  readonly #array: Elements
  readonly #model: Elements
  readonly #position: (index: number) => number

  constructor(random: Random, type: ElementType, count: number, forms: Forms = FORMS.any) {
    const [name, form] = random.oneIn(2) ? ['plain', ELEMENTWISE.plain] : random.entry(forms)
    const { size } = type.datatype
    const length = name === 'plain' ? count + 1 : 3 * count + 2
    const offset = random.below(3) * size
    const memory = new (random.oneIn(16) ? SharedArrayBuffer : ArrayBuffer)(offset + length * size)
    this.#description = `${count} of ${type.Array.name} as ${name}`
    this.#type = type
    this.#array = new type.Array(memory as ArrayBuffer, offset, length)
    this.#model = new type.Array(length)
    for (const array of [this.#array, this.#model]) bytesOf(array).fill(0xa5)
    ;[this.buffer, this.#position] = form(this.#array, type.datatype, count, 1 + random.below(3))
  }

  /** Sets the elements from `start`. */
  write(data: ArrayLike<number>, start = 0): this {
    bytesOf(this.#array).set(bytesOf(this.expect(data, start).#model))
    return this
  }

  /** Says what the library should write there. */
  expect(data: ArrayLike<number>, start = 0): this {
    const { cast } = this.#type
    if (this.#position === inOrder && cast === Number) this.#model.set(data, start)
    else for (let i = 0; i < data.length; i++) this.#model[this.#position(start + i)] = cast(data[i])
    return this
  }

  /** Accepts whatever the elements from `start` to `end` hold. */
  ignore(start: number, end: number): void {
    for (let i = start; i < end; i++) this.#model[this.#position(i)] = this.#array[this.#position(i)]
  }

  check(): void {
    if (bytesOf(this.#array).equals(bytesOf(this.#model))) return
    const at = this.#model.findIndex((value, index) => !Object.is(value, this.#array[index]))
    assert.fail(`${this.#description}: the array holds ${this.#array[at]} at ${at}, not ${this.#model[at]}`)
  }
}

function bytesOf(array: Elements): Buffer {
  return Buffer.from(array.buffer, array.byteOffset, array.byteLength)
}
