export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b)
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2
}

/** Each round's time over that of `reference` in the same round. */
export function ratios(rounds: readonly number[], reference: readonly number[]): number[] {
  return rounds.map((seconds, round) => seconds / reference[round])
}
