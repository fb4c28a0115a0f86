import { SUM, world } from 'tsmpi'

const SEGMENT = 2 ** 17

/** The primes from `start` to `end - 1`, given all primes up to the square root of `end`. */
function primesIn(start: number, end: number, divisors: readonly number[]): number[] {
  const composite = new Uint8Array(end - start)
  for (const prime of divisors) {
    const first = Math.max(prime, Math.ceil(start / prime)) * prime
    for (let i = first - start; i < composite.length; i += prime) composite[i] = 1
  }
  const primes: number[] = []
  for (let i = Math.max(0, 2 - start); i < composite.length; i++) if (!composite[i]) primes.push(start + i)
  return primes
}

function divisorsFor(end: number): number[] {
  const limit = Math.ceil(Math.sqrt(end))
  return end <= 4 ? [] : primesIn(0, limit, divisorsFor(limit))
}

/** The pool calls this on every rank, for each job. */
export default function countPrimes(below: number): number {
  const { start, end } = world.range(below)
  const divisors = divisorsFor(end)
  let count = 0
  for (let from = start; from < end; from += SEGMENT)
    count += primesIn(from, Math.min(from + SEGMENT, end), divisors).length
  return world.values.allreduce(count, SUM)
}
