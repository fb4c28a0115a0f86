import { range } from '../../numbers.ts'

/** Every rank but one, going round the ring from it. */
export function others(rank: number, size: number): number[] {
  return range(size - 1).map((index) => (rank + 1 + index) % size)
}
