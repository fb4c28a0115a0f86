// Each operation from its definition, on exact integers, and arrays full of awkward values to try it on.
import { equal } from 'node:assert/strict'
import fc from 'fast-check'

export const ARRAYS = {
  int8: Int8Array,
  uint8: Uint8Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
  float32: Float32Array,
  float64: Float64Array,
}

const FLOAT = { SUM: (a, b) => a + b, PROD: (a, b) => a * b, MIN: Math.min, MAX: Math.max }
const INTEGER = {
  ...FLOAT,
  MIN: (a, b) => (a - b < 0 ? a : b),
  MAX: (a, b) => (a - b > 0 ? a : b),
  LAND: (a, b) => BigInt(Boolean(a) && Boolean(b)),
  LOR: (a, b) => BigInt(Boolean(a) || Boolean(b)),
  LXOR: (a, b) => BigInt(Boolean(a) !== Boolean(b)),
  BAND: (a, b) => a & b,
  BOR: (a, b) => a | b,
  BXOR: (a, b) => a ^ b,
}

export const PAIRS = Object.keys(ARRAYS).flatMap((type) =>
  Object.keys(type.startsWith('float') ? FLOAT : INTEGER).map((op) => [op, type]),
)

export function expected(op, type, left, right) {
  if (type.startsWith('float')) return left.map((a, i) => FLOAT[op](a, right[i]))
  return left.map((a, i) => {
    const exact = INTEGER[op](BigInt(a), BigInt(right[i]))
    return typeof a === 'bigint' ? exact : Number(BigInt.asUintN(32, exact))
  })
}

/** Tells −0 from 0, and takes all NaNs as one. */
export function assertSame(actual, wanted, label = '') {
  equal(actual.length, wanted.length)
  const at = wanted.findIndex((value, i) => !Object.is(value, actual[i]))
  if (at >= 0) equal(actual[at], wanted[at], `${label} element ${at} is ${actual[at]}, not ${wanted[at]}`)
}

/** Half random bits, half edge values. It starts `offset` elements into its buffer, and has 16 more behind it. */
export function awkward(type, length, offset, seed) {
  let state = seed | 1
  const next = () => {
    state ^= state << 13
    state ^= state >>> 17
    state ^= state << 5
    return state >>> 0
  }
  const whole = new ARRAYS[type](offset + length + 16)
  const bytes = new Uint8Array(whole.buffer)
  for (let i = 0; i < bytes.length; i++) bytes[i] = next()
  const edges = edgesOf(type)
  for (let i = 0; i < whole.length; i++) if (next() & 16) whole[i] = edges[next() % edges.length]
  return whole.subarray(offset, offset + length)
}

function edgesOf(type) {
  if (type.startsWith('float')) {
    const [tiny, huge] = type === 'float32' ? [2 ** -149, 3.4e38] : [Number.MIN_VALUE, Number.MAX_VALUE]
    return [0, -0, 0, -0, 1, -1, 0.5, Number.NaN, Infinity, -Infinity, tiny, -3 * tiny, huge]
  }
  const bits = BigInt(ARRAYS[type].BYTES_PER_ELEMENT * 8)
  const top = 1n << (bits - 1n)
  const edges = [0n, 0n, 1n, -1n, top, top - 1n, 1n << (bits / 2n)]
  return bits === 64n ? edges : edges.map(Number)
}

/** Holds `reduceLocal` to the definition at many lengths and offsets, and to leaving all other bytes alone. */
export function checkPair(library, op, type, { runs, longest }) {
  const offset = fc.nat(15)
  const length = fc.oneof(fc.nat(130), fc.nat(longest))
  fc.assert(
    fc.property(length, offset, offset, fc.integer(), (count, inputOffset, inoutOffset, seed) => {
      const input = awkward(type, count, inputOffset, seed)
      const inout = awkward(type, count, inoutOffset, ~seed * 7)
      const before = input.slice()
      const wanted = new ARRAYS[type](inout.buffer.slice(0))
      wanted.set(expected(op, type, input, inout), inoutOffset)
      library.reduceLocal(input, inout, library[op])
      assertSame(new ARRAYS[type](inout.buffer), wanted)
      assertSame(input, before)
    }),
    { seed: 6, numRuns: runs },
  )
}
