/** The remainder that is never negative, for ranks on a ring. */
export function mod(value: number, size: number): number {
  return ((value % size) + size) % size
}

export function floorPowerOfTwo(value: number): number {
  return 2 ** (31 - Math.clz32(value))
}

export function isPowerOfTwo(value: number): boolean {
  return value === floorPowerOfTwo(value)
}

/** 0, 1, … count − 1. */
export function range(count: number): number[] {
  const numbers: number[] = []
  for (let number = 0; number < count; number++) numbers.push(number)
  return numbers
}

/** Every rank but one, going round the ring from it. */
export function others(rank: number, size: number): number[] {
  return range(size - 1).map((index) => (rank + 1 + index) % size)
}
