// What the engines ask of layouts: copies of any byte range, overlap, and type signatures.
import fc from 'fast-check'
import { expect, test, vi } from 'vitest'
import { span, zip } from '../../src/datatype/compound.ts'
import { Datatype, FLOAT64, INT8, INT32 } from '../../src/datatype/datatype.ts'
import { copy, DESCRIPTOR_WORDS, overlap, Region } from '../../src/datatype/region.ts'
import { view } from '../../src/datatype/view.ts'
import { BASICS, dataOf, itemsOf, laidOut, noise, type Recipe, recipes, typeMapOf, upTo } from './recipes.ts'

// Regions are not public, so the recipes must be built from the same source as they are.
vi.mock('tsmpi', async () => ({
  ...(await import('../../src/datatype/datatype.ts')),
  ...(await import('../../src/datatype/view.ts')),
}))

const SEEDED = { seed: 4, numRuns: 400 }
const regionOf = (buffer: unknown) => new Region().bind(buffer)
const pieces = fc.array(recipes(), { minLength: 1, maxLength: 3 })
const buffers = fc.tuple(fc.constantFrom(span, zip), pieces, fc.oneof(fc.nat(4), fc.nat(40), fc.nat(600)))

/** A span or zip of views that lie one after another in an array, and the index of each of its packed bytes. */
function compound([join, parts, wanted]: [typeof span | typeof zip, Recipe[], number]) {
  const largest = Math.max(
    ...parts.map((recipe) => laidOut(recipe, 2)).flatMap((two) => [two.length / 8, two.indices.length]),
  )
  const count = Math.min(wanted, Math.ceil(6000 / largest))
  let length = 0
  const views = parts.map((recipe) => {
    const part = laidOut(recipe, count)
    length += part.length
    return { ...part, start: length - part.length }
  })
  const slices = views.map((part) => (from: number, to: number) => {
    const each = part.indices.length / count
    return part.indices.slice(from * each, to * each).map((index) => index + part.start)
  })
  const indices =
    join === span
      ? slices.flatMap((slice) => slice(0, count))
      : upTo(count).flatMap((i) => slices.flatMap((slice) => slice(i, i + 1)))
  const over = (array: Uint8Array) => regionOf(join(...views.map((part) => part.over(array.subarray(part.start)))))
  return { indices, length, over }
}

function adopted(region: Region) {
  const words = new Float64Array(DESCRIPTOR_WORDS)
  region.describe(words, 0)
  return new Region().adopt(words, 0, region.bytes, region.kind)
}

test("any range of one layout is copied to any range of another, a peer's or not", () => {
  const cut = fc.oneof(fc.constant(0), fc.nat(100))
  fc.assert(
    fc.property(buffers, buffers, cut, cut, cut, fc.boolean(), (a, b, fromStart, toStart, shortfall, remote) => {
      const [from, to] = [compound(a), compound(b)]
      const bytes = Math.min(from.indices.length - fromStart, to.indices.length - toStart) - shortfall
      const written = to.indices.slice(toStart, toStart + bytes)
      fc.pre(bytes > 0 && new Set(written).size === bytes)
      const [source, target, expected] = [noise(from.length), new Uint8Array(to.length), new Uint8Array(to.length)]
      for (const [i, index] of written.entries()) expected[index] = source[from.indices[fromStart + i]]
      const held = [new Region().slice(to.over(target), toStart, bytes), from.over(source)]
      const [into, outOf] = remote ? held.map(adopted) : held
      copy(into, 0, outOf, fromStart, bytes)
      expect(Buffer.compare(target, expected)).toBe(0)
      expect(held.every((region) => region.intact)).toBe(true)
    }),
    { ...SEEDED, numRuns: 120 },
  )
})

test('a copy that is made again follows the other side, wherever that has moved to', () => {
  const moves = fc.array(fc.tuple(fc.nat(2), fc.constantFrom(0, 8, 64, 4, 1)), { minLength: 8 })
  fc.assert(
    fc.property(buffers, fc.integer({ min: 1, max: 3 }), moves, (recipe, pieces, moves) => {
      const { indices, length, over } = compound(recipe)
      const bytes = Math.floor(indices.length / pieces)
      fc.pre(bytes > 0 && new Set(indices).size === indices.length)
      const [source, target, twin] = [noise(length), new Uint8Array(length), new Uint8Array(length)]
      const [from, to, beside] = [source, target, twin].map(over)
      const flat = new Uint8Array(bytes + 64)
      for (const [piece, at] of moves) {
        const start = (piece % pieces) * bytes
        const [packed, laid] = [new Uint8Array(flat.length), new Uint8Array(length)]
        for (let i = 0; i < bytes; i++) packed[at + i] = laid[indices[start + i]] = source[indices[start + i]]
        copy(regionOf(flat.fill(0)), at, from, start, bytes)
        target.fill(0)
        copy(to, start, regionOf(flat), at, bytes)
        twin.fill(0)
        copy(beside, start, from, start, bytes)
        expect([Buffer.compare(flat, packed), Buffer.compare(target, laid), Buffer.compare(twin, laid)]).toEqual([
          0, 0, 0,
        ])
      }
    }),
    { ...SEEDED, numRuns: 60 },
  )
})

test('two buffers overlap just when they touch a common byte', () => {
  const pairs = fc.oneof(
    fc.tuple(recipes(), recipes()),
    recipes().map((recipe) => [recipe, recipe]),
  )
  fc.assert(
    fc.property(pairs, fc.nat(6), fc.nat(6), fc.array(fc.nat(64), { maxLength: 4 }), ([a, b], m, n, shifts) => {
      const [first, second] = [laidOut(a, m), laidOut(b, n)]
      const array = new Uint8Array(Math.max(first.length, second.length + 64))
      const touched = new Set(first.indices)
      for (const shift of shifts) {
        const expected = second.indices.some((index) => touched.has(index + shift))
        const regions = [regionOf(first.over(array)), regionOf(second.over(array.subarray(shift)))]
        expect([overlap(regions[0], regions[1]), overlap(regions[1], regions[0])]).toEqual([expected, expected])
      }
    }),
    SEEDED,
  )
})

test('large interleaved layouts are told apart without listing their elements', () => {
  const n = 2 ** 14
  const matrix = new Int8Array(n * n)
  const everyOther = Datatype.vector(n / 2, 1, 2, INT8).resized(0, n)
  const half = (start: number) => new Region().bindWritable(view(matrix.subarray(start), everyOther, n - 1))
  expect([overlap(half(0), half(1)), overlap(half(0), half(2))]).toEqual([false, true])
  const transposed = view(matrix, Datatype.vector(n, 1, n, INT8).resized(0, 1), n)
  expect(new Region().bindWritable(transposed).bytes).toBe(n * n)
})

test('signatures agree just when the element types do', () => {
  const typesOf = (recipe: Recipe) =>
    dataOf(itemsOf(typeMapOf(recipe), 3)).flatMap(({ type }) => upTo(BASICS[type]).map(() => type))
  const signature = (recipe: Recipe, count: number, start: number, bytes: number) => {
    const { over, length } = laidOut(recipe, count)
    return new Region().slice(regionOf(over(new Uint8Array(length))), start, bytes).signature(bytes)
  }
  const mixed = fc.array(fc.record({ type: recipes(), offset: fc.nat(8), count: fc.nat(2) }), { maxLength: 3 })
  fc.assert(
    fc.property(mixed, fc.nat(), fc.nat(), fc.nat(), (fields, a, b, c) => {
      const recipe: Recipe = { form: 'struct', fields }
      const types = typesOf(recipe)
      fc.pre(types.length > 0)
      const listed: Recipe = {
        form: 'struct',
        fields: dataOf(itemsOf(typeMapOf(recipe), 3)).map(({ type }) => ({ type, offset: 0, count: 1 })),
      }
      const bytes = 1 + (a % types.length)
      const [start, other] = [b, c].map((n) => n % (types.length - bytes + 1))
      const same = upTo(bytes).every((i) => types[start + i] === types[other + i])
      expect(signature(recipe, 3, start, bytes)).toBe(signature(listed, 1, start, bytes))
      expect(signature(recipe, 3, start, bytes) === signature(listed, 1, other, bytes)).toBe(same)
    }),
    { ...SEEDED, numRuns: 60 },
  )
})

test("a prefix of one type has a plain array's signature", () => {
  const both = regionOf(span(new Float64Array(2), new Int32Array(1), new Uint8Array(1)))
  expect(both.signature(16)).toBe(regionOf(new Float64Array(1)).signature(8))
  expect(both.signature(20)).toBeLessThan(0)
  expect(both.signature(21)).toBeLessThan(0)
})

test('the signature of 2^45 elements takes no time', () => {
  const pair = (first: Datatype, second: Datatype) =>
    Datatype.struct([
      { type: first, offset: 0 },
      { type: second, offset: 0 },
    ])
  const signature = (type: Datatype, count: number) =>
    regionOf(view(new Uint8Array(8), type.resized(0, 0), count)).signature(12 * 2 ** 44 - 12)
  const two = Datatype.hvector(2, 1, 0, pair(FLOAT64, INT32))
  expect(signature(pair(FLOAT64, INT32), 2 ** 44)).toBe(signature(two, 2 ** 43))
  expect(signature(pair(INT32, FLOAT64), 2 ** 44)).not.toBe(signature(two, 2 ** 43))
})
