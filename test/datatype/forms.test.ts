import { COMPLEX128, Datatype, FLOAT32, FLOAT64, INT32, pack, packInto, span, unpack, view, zip } from 'tsmpi'
import { describe, expect, test } from 'vitest'
import { ARRAYS } from '../op/oracle.ts'
import { upTo } from './recipes.ts'

const failure = (code: string, text: RegExp) => expect.objectContaining({ code, message: expect.stringMatching(text) })
const doubles = (buffer) => [...new Float64Array(pack(buffer).buffer)]
const counting = (length: number) => Float64Array.from(upTo(length))
const column = Datatype.vector(3, 1, 4, FLOAT64)

describe('view', () => {
  test('needs no count for a predefined type, or where one item fits', () => {
    expect(doubles(view(counting(4), COMPLEX128))).toEqual([0, 1, 2, 3])
    expect(doubles(view(counting(4), FLOAT64, undefined, 1))).toEqual([1, 2, 3])
    for (const j of upTo(4)) expect(doubles(view(counting(12).subarray(j), column))).toEqual([j, j + 4, j + 8])
    expect(() => view(counting(18), column)).toThrow(failure('ERR_COUNT', /Pass a count/))
    expect(() => view(counting(3), COMPLEX128)).toThrow(failure('ERR_COUNT', /whole number/))
    expect(() => view(counting(8), column)).toThrow(failure('ERR_BUFFER', /0 to 72, outside an array of 64 bytes/))
  })

  test('transposes with a resized column', () => {
    expect(doubles(view(counting(12), column.resized(0, 8), 4))).toEqual([0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11])
  })

  test('reinterprets only bytes, at any alignment', () => {
    expect(() => view(counting(4), FLOAT32)).toThrow(failure('ERR_TYPE', /holds float32, but the array holds float64/))
    const bytes = Buffer.alloc(17)
    unpack(pack(Float64Array.of(1.5, 2.5)), view(bytes.subarray(1), FLOAT64))
    expect([bytes.readDoubleLE(1), bytes.readDoubleLE(9)]).toEqual([1.5, 2.5])
  })

  test('keeps every bit of a NaN', () => {
    const bits = BigUint64Array.from(upTo(100_000), (i) => 0x7ff0000000000001n + BigInt(i))
    const packed = pack(view(new Float64Array(bits.buffer), FLOAT64.resized(0, 16), 50_000))
    expect(new BigUint64Array(packed.buffer).every((value, i) => value === bits[2 * i])).toBe(true)
  })

  test('reaches across gigabytes', () => {
    const bytes = new Uint8Array(3 * 2 ** 30 + 8)
    const places = [3, 0, 2, 1].map((i) => i * 2 ** 30)
    for (const type of [Datatype.hvector(4, 1, 2 ** 30, FLOAT64), Datatype.hindexedBlock(1, places, FLOAT64)]) {
      unpack(pack(counting(4)), view(bytes, type))
      expect(doubles(view(bytes, type))).toEqual([0, 1, 2, 3])
    }
    expect(places.map((place) => new DataView(bytes.buffer).getFloat64(place, true))).toEqual([0, 1, 2, 3])
  })
})

describe('span and zip', () => {
  test('pack without padding', () => {
    const [a, b] = [Uint16Array.of(1, 2), Uint8Array.of(3, 4)]
    expect([...pack(span(a, b))]).toEqual([1, 0, 2, 0, 3, 4])
    expect([...pack(zip(a, b))]).toEqual([1, 0, 3, 2, 0, 4])
    expect([...pack(span(b, span(), span(zip(zip(b, a), b), new Int32Array(0))))]).toEqual([
      3, 4, 3, 1, 0, 3, 4, 2, 0, 4,
    ])
  })

  test("a zip's part may have large items", () => {
    const points = view(counting(6), Datatype.contiguous(3, FLOAT64), 2)
    expect(doubles(zip(Float64Array.of(-1, -2), points))).toEqual([-1, 0, 1, 2, -2, 3, 4, 5])
  })

  test("a zip's part may be a span", () => {
    const [a, b, c] = [counting(6), counting(6).map((x) => 10 + x), counting(6).map((x) => 20 + x)]
    const cut = (array, at) => span(array.subarray(at), new Int32Array(0), array.subarray(0, at))
    const pairs = span(zip(b.subarray(0, 1), c.subarray(0, 1)), zip(cut(b.subarray(1), 2), c.subarray(1)))
    const tuples = [2, 3, 4, 5, 0, 1].map((x, i) => [x, [10, 13, 14, 15, 11, 12][i], 20 + i])
    const zipped = zip(cut(a, 2), pairs)
    for (const range of [[], [1], [2, 5], [3, 3], [5]])
      expect(doubles(zipped.subarray(...range))).toEqual(tuples.slice(...range).flat())
    unpack(pack(counting(18)), zipped)
    expect([...a]).toEqual([12, 15, 0, 3, 6, 9])
  })

  test("a zip's subarray counts as an array's", () => {
    const a = counting(5)
    for (const range of [[], [2], [1, 3], [-2], [1, -1], [4, 2], [0, 99], [-99, 1.5]]) {
      expect(doubles(zip(a, a).subarray(...range))).toEqual([...a.subarray(...range)].flatMap((x) => [x, x]))
    }
  })

  test('may interleave, but not overlap, where they are written', () => {
    const matrix = new Float64Array(12)
    const columns = (...indices: number[]) => span(...indices.map((j) => view(matrix.subarray(j), column)))
    unpack(pack(counting(6)), columns(3, 0))
    expect([...matrix]).toEqual([3, 0, 0, 0, 4, 0, 0, 1, 5, 0, 0, 2])
    for (const twice of [columns(1, 1), zip(matrix.subarray(0, 3), matrix.subarray(2, 5))]) {
      expect(() => unpack(pack(counting(6)), twice)).toThrow(failure('ERR_BUFFER', /overlaps itself/))
    }
  })
})

test('unpack may read the memory that it writes', () => {
  const array = Int32Array.from(upTo(100))
  unpack(Buffer.from(array.buffer), view(array, Datatype.vector(100, 1, -1, INT32), 1, 99))
  expect([...array]).toEqual(upTo(100).reverse())
})

test('a layout that is packed again and again follows its data, and is still checked', () => {
  for (const Type of Object.values(ARRAYS)) {
    const width = Type.BYTES_PER_ELEMENT
    const [source, target] = [new Uint8Array(40 * width), new Uint8Array(40 * width)]
    const [from, to] = [source, target].map(({ buffer }) => span(new Type(buffer, 8 * width), new Type(buffer, 0, 8)))
    const room = new Uint8Array(source.length + 16)
    for (const start of [0, 0, 0, 8, 3, 3, 16]) {
      const bytes = room.subarray(start, start + source.length)
      source.set(source.map((byte, i) => byte + 7 * i + 1))
      packInto(from, bytes)
      expect([...bytes]).toEqual([...source.subarray(8 * width), ...source.subarray(0, 8 * width)])
      unpack(bytes, to)
      expect(target).toEqual(source)
    }
    unpack(target, to)
    expect([...target]).toEqual([...source.subarray(32 * width), ...source.subarray(0, 32 * width)])
    expect(() => packInto(from, room)).toThrow(/bytes for a buffer that holds/)
    structuredClone(source, { transfer: [source.buffer] })
    expect(() => packInto(from, room.subarray(16))).toThrow(/detached/)
  }
})

test('packInto fills the bytes that it is given, even those of the buffer itself', () => {
  const [array, bytes] = [Int32Array.from(upTo(100)), new Uint8Array(401).subarray(1)]
  const backwards = view(array, Datatype.vector(100, 1, -1, INT32), 1, 99)
  packInto(backwards, bytes)
  packInto(backwards, new Uint8Array(array.buffer))
  expect([[...new Int32Array(bytes.slice().buffer)], [...array]]).toEqual([upTo(100).reverse(), upTo(100).reverse()])
})

test('every typed array is a buffer', () => {
  const clamped = Uint8ClampedArray.of(1, 2, 3)
  unpack(Uint8Array.of(8, 9), clamped.subarray(1))
  expect([...pack(zip(clamped, clamped))]).toEqual([1, 1, 8, 8, 9, 9])
  if ('Float16Array' in globalThis) expect([...pack(Float16Array.of(1))]).toEqual([0, 0x3c])
})

test('a layout is refused once its memory has gone', () => {
  const [moved, shrinking] = [counting(12), new Float64Array(new ArrayBuffer(96, { maxByteLength: 96 }))]
  const layouts = [view(moved, column), view(moved, FLOAT64), zip(moved, counting(12)), span(shrinking, counting(1))]
  layouts.forEach(pack)
  structuredClone(moved.buffer, { transfer: [moved.buffer] })
  shrinking.buffer.resize(8)
  for (const layout of layouts) expect(() => pack(layout)).toThrow(failure('ERR_BUFFER', /detached|shrunk/))
  expect(() => view(moved, FLOAT64)).toThrow(failure('ERR_BUFFER', /^view got a detached/))
})

test.for([
  [() => pack([1, 2]), 'ERR_BUFFER', /^pack needs a typed array.*an Array.*Float64Array.from/],
  [() => pack(new ArrayBuffer(8)), 'ERR_BUFFER', /new Uint8Array\(buffer\)/],
  [() => span(new DataView(new ArrayBuffer(8))), 'ERR_BUFFER', /^span needs.*a DataView.*byteOffset/],
  [() => zip(null), 'ERR_BUFFER', /does not use/],
  [() => pack('text'), 'ERR_BUFFER', /comm.values/],
  [() => view(span(counting(1)), FLOAT64), 'ERR_BUFFER', /nest the datatypes/],
  [() => view(counting(1), FLOAT64, 0.5), 'ERR_COUNT', /count must be an integer/],
  [() => zip(), 'ERR_ARG', /at least one/],
  [() => zip(counting(2), counting(3)), 'ERR_COUNT', /they have 2, 3/],
  [() => zip(span(counting(1), new Int32Array(1))), 'ERR_TYPE', /parts differ/],
  [() => unpack(new Uint8Array(9), counting(1)), 'ERR_TRUNCATE', /9 bytes for a buffer that holds 8/],
  [() => unpack(new Uint8Array(7), counting(1)), 'ERR_COUNT', /7 bytes/],
  [() => packInto(counting(1), new Uint8Array(7)), 'ERR_TRUNCATE', /7 bytes for a buffer that holds 8/],
  [() => packInto(counting(1), new Uint8Array(9)), 'ERR_COUNT', /9 bytes/],
  [() => packInto(counting(1), counting(1)), 'ERR_BUFFER', /second argument/],
  [() => unpack(counting(1), new Uint8Array(8)), 'ERR_BUFFER', /first argument/],
] as const)('%s is refused', ([call, code, text]) => {
  expect(call).toThrow(failure(code, text))
})
