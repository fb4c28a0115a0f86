import assert from 'node:assert/strict'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'

export const ARRAY_TYPES = [
  Uint8Array,
  Int8Array,
  Uint16Array,
  Int16Array,
  Uint32Array,
  Int32Array,
  BigUint64Array,
  BigInt64Array,
  Float32Array,
  Float64Array,
]

/** An array whose every byte follows from the seed. */
export function patterned(Type, length, seed) {
  const array = new Type(length)
  const bytes = new Uint8Array(array.buffer)
  for (let i = 0; i < bytes.length; i++) bytes[i] = Math.imul(i + seed * 7919 + 1, 0x9e3779b1) >>> 24
  return array
}

export function assertSameBytes(actual, expected) {
  const bytesOf = (array) => Buffer.from(array.buffer, array.byteOffset, array.byteLength)
  assert.ok(
    bytesOf(actual).equals(bytesOf(expected)),
    `${actual.length} elements of a ${actual.constructor.name} differ`,
  )
}

export function assertFails(code, message, call) {
  assert.throws(call, { name: 'MpiError', code, message })
}

export function collectGarbage() {
  setFlagsFromString('--expose-gc')
  runInNewContext('gc')()
}

/** Blocks outside the library. */
export function pause(ms) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms)
}
