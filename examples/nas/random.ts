// The generator of the NAS Parallel Benchmarks: x(k + 1) = 5^13 · x(k) mod 2^46.
const MULTIPLIER = 5 ** 13
const HALF = 2 ** 23
const MASK = HALF - 1
const MULTIPLIER_LOW = MULTIPLIER & MASK
const MULTIPLIER_HIGH = MULTIPLIER >> 23

export class Random {
  // Products pass 2^53, so the state is kept as two 23-bit halves.
  #high: number
  #low: number

  /** Starts `skip` numbers into the sequence, so that each rank can make its own part of it. */
  constructor(seed: number, skip: number) {
    let state = BigInt(seed)
    for (let power = BigInt(MULTIPLIER), rest = BigInt(skip); rest > 0n; rest >>= 1n) {
      if (rest & 1n) state = BigInt.asUintN(46, state * power)
      power = BigInt.asUintN(46, power * power)
    }
    this.#high = Number(state >> 23n)
    this.#low = Number(state) & MASK
  }

  /** Writes the next numbers, each between 0 and 1. */
  fill(out: Float64Array): void {
    let high = this.#high
    let low = this.#low
    for (let i = 0; i < out.length; i++) {
      const carry = (MULTIPLIER_LOW * low * 2 ** -23) | 0
      high = (Math.imul(MULTIPLIER_LOW, high) + Math.imul(MULTIPLIER_HIGH, low) + carry) & MASK
      low = Math.imul(MULTIPLIER_LOW, low) & MASK
      out[i] = (high * HALF + low) * 2 ** -46
    }
    this.#high = high
    this.#low = low
  }
}
