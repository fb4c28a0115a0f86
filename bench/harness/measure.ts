import { tsmpi } from './contestants.ts'
import type { Cell, Contestant, Task, Timer } from './suite.ts'

/** A median, with the quartiles on either side. */
export interface Spread {
  readonly median: number
  readonly low: number
  readonly high: number
}

export interface Rival {
  readonly name: string
  /** The median for one operation. */
  readonly seconds: number
  /** Its time over ours, taken within each round. */
  readonly ratio: Spread
}

export interface CellResult extends Task {
  readonly label?: string
  readonly product: string
  readonly seconds: number
  /** Fastest first. */
  readonly peers: readonly Rival[]
  readonly limit?: Rival
}

export interface Pace {
  readonly rounds: number
  /** How long each contestant runs in a round. */
  readonly milliseconds: number
}

export function spreadOf(samples: readonly number[]): Spread {
  const sorted = samples.toSorted((a, b) => a - b)
  const quantile = (fraction: number): number => {
    const position = fraction * (sorted.length - 1)
    const below = sorted[Math.floor(position)]
    return below + (sorted[Math.ceil(position)] - below) * (position % 1)
  }
  return { median: quantile(0.5), low: quantile(0.25), high: quantile(0.75) }
}

/** Runs for about three rounds' time, which also lets V8 compile the loop, and gives the iterations that fill one. */
async function calibrate(timer: Timer, roundSeconds: number): Promise<number> {
  let iterations = 1
  for (let spent = 0, tries = 0; tries < 4 ? spent < 20 * roundSeconds : spent < 3 * roundSeconds; tries++) {
    const seconds = await timer(iterations)
    spent += seconds
    iterations = Math.ceil(iterations * Math.min(roundSeconds / seconds, 30))
  }
  return iterations
}

/** Gives `undefined` when the product's own configuration is not installed. */
export async function measureCell(
  cell: Cell,
  suiteFile: string,
  pace: Pace,
  onMissing: (name: string) => void,
): Promise<CellResult | undefined> {
  const { product = tsmpi(), peers, limit, per = 1, ...task } = cell
  const entrants = new Map<Contestant, { timer: Timer; iterations: number; times: number[] }>()
  for (const contestant of [product, ...peers, ...(limit ? [limit] : [])]) {
    const timer = await contestant.prepare(task, suiteFile)
    if (timer)
      entrants.set(contestant, { timer, iterations: await calibrate(timer, pace.milliseconds / 1000), times: [] })
    else onMissing(contestant.name)
    if (!entrants.has(product)) return undefined
  }
  const order = [...entrants.values()]
  for (let round = 0; round < pace.rounds; round++, order.reverse()) {
    for (const { timer, iterations, times } of order) times.push((await timer(iterations)) / iterations / per)
  }

  const ours = entrants.get(product)?.times ?? []
  const rival = (contestant: Contestant): Rival[] => {
    const times = entrants.get(contestant)?.times
    if (!times) return []
    const ratio = spreadOf(times.map((time, round) => time / ours[round]))
    return [{ name: contestant.name, seconds: spreadOf(times).median, ratio }]
  }
  return {
    ...task,
    product: product.name,
    seconds: spreadOf(ours).median,
    peers: peers.flatMap(rival).sort((a, b) => a.ratio.median - b.ratio.median),
    limit: limit && rival(limit)[0],
  }
}
