import {
  COMPLEX64,
  COMPLEX128,
  Datatype,
  INT32,
  LAND,
  MAX,
  MAXLOC,
  MIN,
  MINLOC,
  NO_OP,
  Op,
  PROD,
  REPLACE,
  reduceLocal,
  SUM,
  span,
  view,
  zip,
} from 'tsmpi'
import { describe, expect, test } from 'vitest'
import { ARRAYS, assertSame, awkward } from './oracle.ts'

const failure = (code, text) => expect.objectContaining({ code, message: expect.stringContaining(text) })

test.for(['uint8', 'uint16', 'uint32', 'uint64'])('MIN of 0 and the largest %s is 0', (type) => {
  for (const length of [1, 5000]) {
    const inout = new ARRAYS[type](length)
    new Uint8Array(inout.buffer).fill(255)
    reduceLocal(new ARRAYS[type](length), inout, MIN)
    assertSame(inout, new ARRAYS[type](length))
  }
})

test.for([
  ['float32', COMPLEX64, Math.fround],
  ['float64', COMPLEX128, Number],
])('complex numbers of %s add and multiply', ([type, datatype, round]) => {
  for (const count of [1, 7, 20_001]) {
    const [x, y] = [1, 2].map((seed) => awkward(type, 2 * count, seed, count * 31 + seed * 2))
    const [sum, product] = [y.slice(), y.slice()]
    reduceLocal(view(x, datatype), view(sum, datatype), SUM)
    reduceLocal(view(x, datatype), view(product, datatype), PROD)
    assertSame(
      sum,
      x.map((value, i) => value + y[i]),
    )
    const real = (i) => round(x[i] * y[i]) - round(x[i + 1] * y[i + 1])
    const imaginary = (i) => round(x[i - 1] * y[i]) + round(x[i] * y[i - 1])
    assertSame(
      product,
      x.map((_, i) => (i % 2 ? imaginary(i) : real(i))),
    )
  }
})

test.for([
  ['float64', 'int32'],
  ['float32', 'int32'],
  ['int32', 'int32'],
  ['int16', 'int64'],
  ['uint64', 'uint8'],
])('MINLOC and MAXLOC on %s and %s give ties to the lower index', ([valueType, indexType]) => {
  const repeated = (type, numbers) =>
    ARRAYS[type].from({ length: 8000 }, (_, i) => (type.endsWith('int64') ? BigInt : Number)(numbers[i % 4]))
  const pairs = (values, indices) => [repeated(valueType, values), repeated(indexType, indices)]
  for (const [op, values, indices] of [
    [MINLOC, [1, 2, 5, 5], [10, 21, 3, 4]],
    [MAXLOC, [3, 9, 5, 5], [20, 11, 3, 4]],
  ]) {
    const inout = pairs([3, 2, 5, 5], [20, 21, 8, 4])
    reduceLocal(zip(...pairs([1, 9, 5, 5], [10, 11, 3, 7])), zip(...inout), op)
    expect(inout).toEqual(pairs(values, indices))
  }
})

test('a NaN wins MINLOC from either side', () => {
  const [values, indices] = [Float64Array.of(1, NaN, NaN), Int32Array.of(1, 1, 1)]
  reduceLocal(zip(Float64Array.of(NaN, 0, NaN), Int32Array.of(2, 0, 0)), zip(values, indices), MINLOC)
  expect([...values, ...indices]).toEqual([NaN, NaN, NaN, 2, 1, 0])
})

test('one column of a matrix reduces into another', () => {
  for (const rows of [3, 30_000]) {
    const matrix = Int32Array.from({ length: rows * 3 }, (_, i) => i)
    const column = Datatype.vector(rows, 1, 3, INT32)
    reduceLocal(view(matrix, column), view(matrix.subarray(2), column), SUM)
    assertSame(
      matrix,
      matrix.map((_, i) => (i % 3 === 2 ? 2 * i - 2 : i)),
    )
  }
})

describe('a user operation', () => {
  test('gets whole items, input first, and may itself reduce', () => {
    const subtract = Op.create(
      (input, inout) => {
        expect(inout.length % 7).toBe(0)
        for (let i = 0; i < inout.length; i++) inout[i] = -inout[i]
        reduceLocal(span(input.subarray(0, 1), input.subarray(1)), inout, SUM)
      },
      { itemLength: 7 },
    )
    const input = Float64Array.from({ length: 21_000 }, (_, i) => 3 * i)
    const [head, tail] = [input.slice(0, 10).fill(1), input.slice(10).fill(1)]
    reduceLocal(input, span(head, tail), subtract)
    assertSame(
      Float64Array.of(...head, ...tail),
      input.map((value) => value - 1),
    )
  })

  test('gets tuples of mixed types as packed bytes', () => {
    const sizes = []
    const keepInput = Op.create((input, inout) => {
      sizes.push(input.byteLength % 12)
      inout.set(input)
    })
    const [values, indices] = [new Float64Array(9000), new Int32Array(9000)]
    reduceLocal(
      zip(
        values.map(() => 0.5),
        indices.map(() => 7),
      ),
      zip(values, indices),
      keepInput,
    )
    expect([new Set(sizes), new Set(values), new Set(indices)]).toEqual([new Set([0]), new Set([0.5]), new Set([7])])
  })

  test('passes on what it throws', () => {
    const error = new RangeError('mine')
    const op = Op.create(() => {
      throw error
    })
    expect(() => reduceLocal(new Int8Array(1), new Int8Array(1), op)).toThrow(error)
  })
})

const doubles = (length = 4) => new Float64Array(length)
const shared = doubles(5000)
test.for([
  ['ERR_OP', 'array of integers', () => reduceLocal(doubles(), doubles(), LAND)],
  ['ERR_OP', 'zip(values, indices)', () => reduceLocal(doubles(), doubles(), MINLOC)],
  ['ERR_OP', 'Complex numbers take', () => reduceLocal(view(doubles(), COMPLEX128), view(doubles(), COMPLEX128), MAX)],
  ['ERR_OP', 'each element type', () => reduceLocal(...[0, 1].map(() => span(doubles(), new Int32Array(2))), SUM)],
  ['ERR_OP', 'only for windows', () => reduceLocal(doubles(), doubles(), REPLACE)],
  ['ERR_OP', 'only for windows', () => reduceLocal(doubles(), doubles(), NO_OP)],
  ['ERR_OP', 'Op.create', () => reduceLocal(doubles(), doubles(), Math.max)],
  [
    'ERR_OP',
    'async',
    () =>
      reduceLocal(
        doubles(),
        doubles(),
        Op.create(async () => {}),
      ),
  ],
  [
    'ERR_COUNT',
    'whole items of 3',
    () =>
      reduceLocal(
        doubles(),
        doubles(),
        Op.create(() => {}, { itemLength: 3 }),
      ),
  ],
  ['ERR_COUNT', 'one size', () => reduceLocal(doubles(3), doubles(), SUM)],
  ['ERR_TYPE', 'one type', () => reduceLocal(new BigInt64Array(4), doubles(), SUM)],
  ['ERR_BUFFER', 'overlaps', () => reduceLocal(shared.subarray(1), shared.subarray(0, -1), SUM)],
  ['ERR_BUFFER', 'typed array', () => reduceLocal([1], [2], SUM)],
  ['ERR_ARG', 'a function', () => Op.create('sum')],
  ['ERR_ARG', 'itemLength', () => Op.create(() => {}, { itemLength: 0.5 })],
  ['ERR_ARG', '"commute"', () => Op.create(() => {}, { commute: true })],
])('%s says "%s"', ([code, text, call]) => {
  expect(call).toThrow(failure(code, text))
})
