/** Such as `1 rank` or `4 ranks`. */
export function counted(count: number, noun: string): string {
  return count === 1 ? `1 ${noun}` : `${count} ${noun}s`
}

/** Ascending ranks, with each run of them shortened: `0`, `4-7`. */
export function runsOf(ranks: readonly number[]): string[] {
  const starts = ranks.filter((rank, index) => ranks[index - 1] !== rank - 1)
  const ends = ranks.filter((rank, index) => ranks[index + 1] !== rank + 1)
  return starts.map((start, index) => (start === ends[index] ? `${start}` : `${start}-${ends[index]}`))
}

/** The first `most` items, and then how many are left out. */
export function shortened(items: readonly string[], most: number, rest = 'more'): string[] {
  return items.length > most ? [...items.slice(0, most), `and ${items.length - most} ${rest}`] : [...items]
}
