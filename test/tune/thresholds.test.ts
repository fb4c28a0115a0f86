import { expect, test } from 'vitest'
import { bestThreshold } from '../../src/tune/thresholds.ts'

// The sizes are 25, 50, 100 and 200, and by default only the last takes the long protocol.
const threshold = { setting: { name: 'limit', default: 100 }, isShort: (bytes, value) => bytes <= value }
const steadily = (shares) => [shares, shares, shares]

test.each([
  ['stays where each protocol wins its own sizes', steadily([0.5, 0.5, 0.5, 2]), 100],
  ['stays for a slight gain', steadily([1, 1, 1.1, 0.9]), 100],
  ['rises where the short protocol wins beyond it', steadily([0.5, 0.5, 0.5, 0.5]), 200],
  ['falls as far as the long protocol wins', steadily([2, 2, 2, 2]), 25],
  ['does not fall past a greater loss', steadily([1, 1.5, 0.5, 2]), 100],
  ['forgives one round', [[1, 1, 1, 3], ...steadily([1, 1, 1, 0.5])], 200],
  ['forgives no more', [[1, 1, 1, 3], [1, 1, 1, 1], ...steadily([1, 1, 1, 0.5])], 100],
])('a threshold %s', (_, rounds, value) => {
  expect(bestThreshold(threshold, rounds)).toBe(value)
})
