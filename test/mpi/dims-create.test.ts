import fc from 'fast-check'
import { dimsCreate } from 'tsmpi'
import { expect, test } from 'vitest'

test.each([
  [6, [0, 0], [3, 2]],
  [7, [0, 0], [7, 1]],
  [6, [0, 3, 0], [2, 3, 1]],
  [16, [0, 0, 0], [4, 2, 2]],
  [72, [0, 0], [9, 8]],
  [1, [], []],
  [2 ** 30, Array(30).fill(0), Array(30).fill(2)],
])('dimsCreate(%i, %j) is %j', (size, dims, expected) => {
  expect(dimsCreate(size, dims)).toEqual(expected)
})

test.each([
  [7, [0, 3, 0]],
  [6, [3]],
  [6, [-1, 0]],
  [6, [1.5, 0]],
  [0, [0]],
])('dimsCreate(%i, %j) is refused', (size, dims) => {
  expect(() => dimsCreate(size, dims)).toThrow(expect.objectContaining({ code: 'ERR_DIMS' }))
})

test('no grid of three dimensions has a smaller largest one', () => {
  const property = fc.property(fc.integer({ min: 1, max: 3000 }), (size) => {
    const [a, b, c] = dimsCreate(size, [0, 0, 0])
    expect([a * b * c, a >= b && b >= c]).toEqual([size, true])
    for (let x = 1; x < a; x++) {
      for (let y = 1; size % x === 0 && y <= x; y++) expect(size % (x * y) !== 0 || size / (x * y) > y).toBe(true)
    }
  })
  fc.assert(property, { seed: 1 })
})
