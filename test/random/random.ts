/** Mixes whole numbers into one from 0 to 2^32. */
export function hash(...words: number[]): number {
  let state = 0x9e3779b9
  for (const word of words) {
    state = Math.imul(state ^ word, 0x85ebca6b)
    state = Math.imul(state ^ (state >>> 13), 0xc2b2ae35)
    state ^= state >>> 16
  }
  return state >>> 0
}

export function range(length: number): number[] {
  return Array.from({ length }, (_, index) => index)
}

export class Random {
  readonly #seed: number
  #drawn = 0

  constructor(...seed: number[]) {
    this.#seed = hash(...seed)
  }

  below(limit = 2 ** 31): number {
    return hash(this.#seed, this.#drawn++) % limit
  }

  oneIn(odds: number): boolean {
    return this.below(odds) === 0
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)]
  }

  /** Picks a line of a table. */
  entry<T>(table: Record<string, T>): [string, T] {
    return this.pick(Object.entries(table))
  }

  shuffled<T>(list: readonly T[]): T[] {
    const keys = list.map(() => this.below())
    return range(list.length)
      .sort((a, b) => keys[a] - keys[b])
      .map((index) => list[index])
  }
}
