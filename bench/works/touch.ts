// A buffer that never changes, or a result that nobody reads, stays in the wrong core's cache and rewards the wrong
// design. So every loop writes what it sends and reads what it receives, one element of each cache line.
import { equal } from 'node:assert/strict'

const LINE = 8
const sink = new Float64Array(1)

export function rewrite(array: Float64Array, value: number, start = 0, end = array.length): void {
  const step = end - start < LINE ? 1 : LINE
  for (let i = start; i < end; i += step) array[i] = value
}

export function consume(array: Float64Array): void {
  let sum = 0
  for (let i = 0; i < array.length; i += LINE) sum += array[i]
  sink[0] = sum
}

/** Checks the elements that `rewrite` sets. */
export function expectLines(array: Float64Array, value: number, start = 0, end = array.length): void {
  for (let i = start; i < end; i += LINE) if (array[i] !== value) equal(array[i], value, `element ${i} is wrong`)
}
