import fc from 'fast-check'
import { COMPLEX64, COMPLEX128, Datatype, FLOAT32, FLOAT64, INT8, INT32, pack, UINT8, unpack, view } from 'tsmpi'
import { describe, expect, test } from 'vitest'
import { boundsOf, build, laidOut, noise, recipes, typeMapOf, upTo } from './recipes.ts'

const { contiguous, vector, hvector, indexed, indexedBlock, struct, subarray } = Datatype
const failure = (code: string, text: RegExp) => expect.objectContaining({ code, message: expect.stringMatching(text) })
const SEEDED = { seed: 4, numRuns: 400 }

describe("the standard's examples", () => {
  const T = struct([
    { type: FLOAT64, offset: 0 },
    { type: INT8, offset: 8 },
  ])
  const mixed = struct([
    { type: FLOAT32, offset: 0, count: 2 },
    { type: T, offset: 16 },
    { type: INT8, offset: 26, count: 3 },
  ])
  /** The offset of each packed byte. */
  const places = (type: Datatype) => [...pack(view(Uint8Array.from(upTo(256)), type, 1, 100))].map((at) => at - 100)
  const bytesAt = (length: number, starts: number[]) => starts.flatMap((start) => upTo(length).map((i) => start + i))

  test.for([
    ['T', T, { size: 9, lb: 0, extent: 16 }, bytesAt(9, [0])],
    ['contiguous', contiguous(3, T), { size: 27, extent: 48 }, bytesAt(9, [0, 16, 32])],
    ['vector', vector(2, 3, 4, T), { extent: 112 }, bytesAt(9, [0, 16, 32, 64, 80, 96])],
    ['a negative stride', vector(3, 1, -2, T), { lb: -64, extent: 80 }, bytesAt(9, [0, -32, -64])],
    ['indexed', indexed([3, 1], [4, 0], T), { size: 36, extent: 112 }, bytesAt(9, [64, 80, 96, 0])],
    ['struct', mixed, { size: 20, extent: 32 }, [...upTo(8), ...bytesAt(9, [16]), 26, 27, 28]],
    [
      'resized',
      contiguous(2, INT32.resized(-3, 9)),
      { lb: -3, extent: 18, trueLb: 0, trueExtent: 13 },
      bytesAt(4, [0, 9]),
    ],
  ] as const)('%s', ([, type, bounds, bytes]) => {
    expect(type).toMatchObject(bounds)
    expect(places(type)).toEqual(bytes)
  })

  test('a stride of −1 reverses', () => {
    const packed = pack(view(Int32Array.from(upTo(64)), vector(64, 1, -1, INT32), 1, 63))
    expect([...new Int32Array(packed.buffer)]).toEqual(upTo(64).reverse())
  })

  test('complex numbers align as their parts', () => {
    expect([COMPLEX64.extent, COMPLEX128.extent]).toEqual([8, 16])
    expect(
      struct([
        { type: COMPLEX128, offset: 0 },
        { type: INT8, offset: 16 },
      ]).extent,
    ).toBe(24)
  })
})

describe('random nested datatypes, against their listed type maps', () => {
  test('bounds', () => {
    fc.assert(
      fc.property(recipes(), (recipe) => {
        const type = build(recipe)
        for (const [name, value] of Object.entries(boundsOf(typeMapOf(recipe))))
          expect(type[name], name).toBe(value + 0)
      }),
      SEEDED,
    )
  })

  test('pack, unpack, and the refusal of just those that overlap themselves or leave their array', () => {
    fc.assert(
      fc.property(recipes(), fc.nat(5), (recipe, count) => {
        const { indices, length, origin, over, isWritable } = laidOut(recipe, count)
        const [source, target, expected] = [noise(length), new Uint8Array(length), new Uint8Array(length)]
        const packed = pack(over(source))
        expect(
          Buffer.compare(
            packed,
            Uint8Array.from(indices, (i) => source[i]),
          ),
        ).toBe(0)
        if (isWritable) {
          unpack(packed, over(target))
          for (const i of indices) expected[i] = source[i]
        } else expect(() => unpack(packed, over(target))).toThrow(failure('ERR_BUFFER', /overlaps itself/))
        expect(Buffer.compare(target, expected)).toBe(0)
        if (indices.length === 0) return
        expect(() => over(source.subarray(1))).toThrow(failure('ERR_BUFFER', /outside an array/))
        expect(() => view(source, build(recipe), count, origin - 1)).toThrow(failure('ERR_BUFFER', /fourth argument/))
      }),
      SEEDED,
    )
  })
})

describe('cost follows the description', () => {
  test('of a type with 2^48 elements', () => {
    const huge = vector(2 ** 24, 1, 2, vector(2 ** 24, 1, 2, INT8))
    expect(huge.size).toBe(2 ** 48)
    expect(() => view(new Int8Array(8), huge)).toThrow(failure('ERR_BUFFER', /outside/))
  })

  test('of a type that uses its parts twice, 45 levels deep', () => {
    let type = struct([
      { type: INT8, offset: 0 },
      { type: INT32, offset: 4 },
    ])
    for (let i = 0; i < 45; i++)
      type = struct([
        { type, offset: 0 },
        { type, offset: 1 },
      ])
    expect(view(new Uint8Array(64), type, 1).plan().length).toBeLessThan(32)
  })

  test('nesting works up to its limit, and is then refused', () => {
    let type = UINT8
    for (let i = 1; i <= 256; i++)
      type = struct([
        { type, offset: 2 },
        { type: UINT8, offset: 0 },
      ])
    const [source, target] = [noise(513), new Uint8Array(513)]
    unpack(pack(view(source, type)), view(target, type))
    expect(target).toEqual(source.map((value, i) => (i % 2 ? 0 : value)))
    expect(() => contiguous(1, type)).toThrow(failure('ERR_TYPE', /at most 256 deep/))
  })
})

test('a constructor copies its lists', () => {
  const places = [2, 0]
  const type = indexedBlock(1, places, UINT8)
  places.fill(1)
  expect([...pack(view(Uint8Array.of(5, 6, 7), type))]).toEqual([7, 5])
})

test.for([
  [() => contiguous(-1, INT8), 'ERR_COUNT', /contiguous: count must be an integer of 0 or more, but is -1/],
  [() => vector(2, 1, 1.5, INT8), 'ERR_ARG', /stride must be an integer/],
  [() => vector(2, 1, 1, undefined), 'ERR_TYPE', /vector needs a datatype/],
  [() => contiguous(2, Float64Array), 'ERR_TYPE', /such as FLOAT64, but got a function/],
  [() => hvector(2 ** 40, 1, 2 ** 40, INT8), 'ERR_TYPE', /2\^53/],
  [() => indexed([1, 2], [0], INT8), 'ERR_ARG', /2 block lengths and 1 displacements/],
  [() => indexed([1, Number.NaN], [0, 1], INT8), 'ERR_COUNT', /blockLengths\[1\]/],
  [() => indexedBlock(1, 3, INT8), 'ERR_ARG', /displacements must be an array/],
  [() => indexedBlock(1, { length: 2 ** 30 }, INT8), 'ERR_COUNT', /at most/],
  [() => struct([{ type: INT8 }]), 'ERR_ARG', /fields\[0\].offset/],
  [() => struct([null]), 'ERR_TYPE', /fields\[0\] needs a datatype/],
  [() => subarray({ sizes: [4], subsizes: [3], starts: [2] }, INT8), 'ERR_ARG', /do not fit/],
  [() => subarray({ sizes: [4, 4], subsizes: [3], starts: [0] }, INT8), 'ERR_ARG', /each dimension/],
  [() => subarray({ sizes: [4], subsizes: [3], starts: [0], order: 'row' }, INT8), 'ERR_ARG', /'C' or 'F'/],
  [() => subarray({ sizes: [4], subsizes: [3], starts: [0], ordre: 'F' }, INT8), 'ERR_ARG', /no option "ordre"/],
  [() => subarray(undefined, INT8), 'ERR_ARG', /sizes must be an array/],
  [() => INT8.resized(0), 'ERR_ARG', /extent/],
] as const)('%s is refused', ([make, code, text]) => {
  expect(make).toThrow(failure(code, text))
})
