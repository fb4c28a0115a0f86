import assert from 'node:assert/strict'
import fc from 'fast-check'
import { commSelf, registerClass } from 'tsmpi'
import { test } from 'vitest'

function roundTrip(value) {
  const send = commSelf.values.isend(value, 0)
  const got = commSelf.values.recv()
  send.wait()
  return got
}

/** Also holds that the same objects are shared, and views lie alike in their buffers, which equality misses. */
function assertSameGraph(actual, expected, pairs = new Map(), seen = new Set()) {
  if (typeof expected !== 'object' || expected === null) return assert.equal(actual, expected)
  if (pairs.has(expected)) return assert.ok(pairs.get(expected) === actual, 'an object is no longer shared')
  assert.ok(!seen.has(actual), 'two objects have become one')
  pairs.set(expected, actual)
  seen.add(actual)
  assert.equal(Object.getPrototypeOf(actual), Object.getPrototypeOf(expected))
  const contents = (object) => {
    if (ArrayBuffer.isView(object)) return [object.byteOffset, object.byteLength, object.buffer]
    if (object instanceof ArrayBuffer) return [Buffer.from(object).toString('hex'), object.maxByteLength]
    if (object instanceof Map || object instanceof Set) return [...object.entries()].flat()
    if (object instanceof Error)
      return [object.message, object.stack, 'cause' in object, object.cause, ...Object.keys(object)]
    if (object instanceof RegExp) return [String(object)]
    const primitive = [Object.prototype, Array.prototype].includes(Object.getPrototypeOf(object)) ? 0 : object.valueOf()
    return [primitive, object.length, ...Object.entries(object).flat()]
  }
  const [a, b] = [contents(actual), contents(expected)]
  assert.equal(a.length, b.length)
  for (let i = 0; i < b.length; i++) assertSameGraph(a[i], b[i], pairs, seen)
}

function assertClones(value) {
  assertSameGraph(roundTrip(value), structuredClone(value))
}

test('a long array of numbers keeps its special values, holes, properties and identity', () => {
  const long = (length, changes = {}) =>
    Object.assign(
      Array.from({ length }, (_, i) => i / 4 - 9),
      changes,
    )
  for (const length of [511, 512, 20_000]) {
    const holey = long(length)
    delete holey[7]
    const shared = long(length, { 0: -0, 1: Number.NaN, 2: -Infinity, 3: 2 ** 53 })
    const others = [{ unit: 'm' }, { more: [] }, { 9: '9' }, { 9: null }, { 9: 9n }].map((each) => long(length, each))
    assertClones([shared, holey, ...others, { shared }, new Date(0), shared])
  }
})

test('any value arrives as structuredClone copies it', () => {
  const anything = fc.anything({
    withBigInt: true,
    withBoxedValues: true,
    withDate: true,
    withMap: true,
    withSet: true,
    withNullPrototype: true,
    withSparseArray: true,
    withTypedArray: true,
    stringUnit: fc.integer({ min: 0, max: 0xffff }).map((unit) => String.fromCharCode(unit % 3 ? unit & 127 : unit)),
  })
  const property = fc.property(anything, anything, (a, b) => assertClones([a, b, { a }, new Set([b])]))
  fc.assert(property, { seed: 1, numRuns: 1500 })
})

test('so do the awkward ones, also once their record types are compiled', () => {
  const buffer = Float64Array.from({ length: 1000 }, (_, i) => i).buffer
  const cycle = { list: [], map: new Map() }
  cycle.list.push(cycle, cycle.map.set(cycle, cycle.list))
  class Unregistered {
    field = 1
    get [Symbol.toStringTag]() {
      return 'Custom'
    }
  }
  const values = [
    [-0, Number.NaN, 2 ** 31, -(2 ** 31), -(2n ** 70n), '\ud800', 'é'.repeat(5000), '語'.repeat(5000)],
    [
      new Float64Array(buffer, 16, 3),
      new DataView(buffer, 3, 9),
      buffer,
      new Uint8ClampedArray(3),
      new BigInt64Array(0),
    ],
    [new ArrayBuffer(8, { maxByteLength: 32 }), new Uint8Array(new ArrayBuffer(8, { maxByteLength: 32 }))],
    [new RangeError('r', { cause: cycle }), Object.assign(new Error(), { code: 1 }), /a/giu, new Date(Number.NaN)],
    [
      Object.assign([1, 2], { note: 'x' }),
      Object.assign(new Array(2), { 0: 1, extra: 2 }),
      [undefined],
      new Array(2 ** 30),
    ],
    [
      JSON.parse('{"__proto__": {"a": 1}, "\\"}); throw 1; ({\\u2028": 2}'),
      { '"]; throw 1//': 1, 7: 2 },
      new Unregistered(),
    ],
    Object.fromEntries(Array.from({ length: 100 }, (_, i) => [`key ${i}`, i])),
    {
      get computed() {
        return 3
      },
      [Symbol('ignored')]: 1,
    },
    cycle,
  ]
  for (let i = 0; i < 40; i++) assertClones(values)
})

test('a small Buffer takes none of its pool along', () => {
  const got = roundTrip(Buffer.from('abc'))
  assert.deepEqual([got, got.buffer.byteLength], [Uint8Array.of(97, 98, 99), 3])
})

test('what cannot travel is refused, and nothing is sent', () => {
  let deep = []
  for (let i = 0; i < 1e6; i++) deep = [deep]
  const shared = new SharedArrayBuffer(8)
  for (const value of [
    () => {},
    Symbol(),
    { a: [new WeakMap()] },
    Promise.resolve(),
    new URL('file:///'),
    shared,
    new Int32Array(shared),
    deep,
  ]) {
    assert.throws(() => commSelf.values.send(value, 0), { code: 'ERR_TYPE', message: /cannot send/ })
  }
  assert.equal(commSelf.iprobe(), undefined)
})

test('registered classes arrive as instances', () => {
  class Point {
    self = this
    constructor(public x) {}
  }
  class Tally extends Map {
    label = 'votes'
  }
  class Secret {
    #code
    constructor(code) {
      this.#code = code
    }
    reveal() {
      return this.#code
    }
  }
  registerClass(Point)
  registerClass(Tally)
  assert.throws(() => registerClass(Point, { nmae: 'Dot' }), { code: 'ERR_ARG', message: /no option "nmae"/ })
  assert.throws(() => registerClass(Secret), { code: 'ERR_ARG', message: /#private/ })
  assert.throws(() => registerClass(class {}, { name: 'Point' }), { code: 'ERR_ARG' })
  registerClass(Secret, { encode: (secret) => [secret.reveal()], decode: ([code]) => new Secret(code) })
  const hidden = new Secret(7)
  const [point, tally, secret, same] = roundTrip([new Point(2), new Tally([[1, new Point(3)]]), hidden, hidden])
  assert.deepEqual([point, tally], [new Point(2), new Tally([[1, new Point(3)]])])
  assert.ok(point.self === point && secret === same && secret.reveal() === 7)
})
