import { SUM, world } from 'tsmpi'

/** The code under test: each rank adds up its share of the numbers. */
export default function mean(numbers: number[]): number {
  if (numbers.length === 0) throw new RangeError('No numbers')
  const { start, end } = world.range(numbers.length)
  const mine = numbers.slice(start, end).reduce((sum, number) => sum + number, 0)
  return world.values.allreduce(mine, SUM) / numbers.length
}
