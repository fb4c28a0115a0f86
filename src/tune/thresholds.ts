// The sizes at which the threads engine changes protocol. They are fixed for a job, so two jobs take turns: one
// with the short messages' protocols for every size in question, and one with the long messages'.
import { eagerLimit, shareLimit } from '../engine/threads/settings.ts'
import type { Setting } from '../mca/settings.ts'
import { median, ratios } from './statistics.ts'
import type { Open } from './tune.ts'

interface Threshold {
  readonly setting: Setting<number>
  /** Ascending. The setting may take any of these values. */
  readonly sizes: readonly number[]
  /** Whether a message takes the shorter messages' protocol under this value. */
  isShort(bytes: number, value: number): boolean
}

const around = (setting: Setting<number>): number[] => [1 / 4, 1 / 2, 1, 2].map((factor) => factor * setting.default)

const THRESHOLDS: readonly Threshold[] = [
  { setting: eagerLimit, sizes: around(eagerLimit), isShort: (bytes, value) => bytes <= value },
  { setting: shareLimit, sizes: around(shareLimit), isShort: (bytes, value) => bytes < value },
]

const ROUNDS = 7
/** By how much a change must speed up each size that it affects, on average. */
const CLEAR_GAIN = Math.log(1.15)

/** `shares` holds, for each size, the short protocol's time over the long one's. */
function bestThreshold({ setting, sizes, isShort }: Threshold, shares: readonly number[]): number {
  const cost = (value: number): number =>
    sizes.reduce((sum, bytes, index) => {
      const short = isShort(bytes, value)
      return sum + (short ? Math.log(shares[index]) : 0) + (short === isShort(bytes, setting.default) ? 0 : CLEAR_GAIN)
    }, 0)
  return sizes.reduce((best, value) => (cost(value) < cost(best) ? value : best), setting.default)
}

export function tuneThresholds(open: Open): Promise<Record<string, number>> {
  const sizes = THRESHOLDS.flatMap((threshold) => threshold.sizes)
  const all = (choose: (sizes: readonly number[]) => number) => ({
    ranks: 2,
    mca: Object.fromEntries(THRESHOLDS.map(({ setting, sizes }) => [setting.name, choose(sizes)])),
  })
  return open(
    all((sizes) => Math.max(...sizes) + 1),
    (short) =>
      open(
        all((sizes) => sizes[0] - 1),
        async (long) => {
          const rounds: number[][][] = []
          while (rounds.length < ROUNDS)
            rounds.push([await short.ask('timeMessages', sizes), await long.ask('timeMessages', sizes)])
          const shareAt = (bytes: number): number => {
            const [shorts, longs] = [0, 1].map((side) => rounds.map((round) => round[side][sizes.indexOf(bytes)]))
            // Only as much of a difference as nearly all rounds agree on.
            const shares = ratios(shorts, longs).sort((a, b) => a - b)
            return median([shares[1], 1, shares[ROUNDS - 2]])
          }
          return Object.fromEntries(
            THRESHOLDS.map((each) => [each.setting.name, bestThreshold(each, each.sizes.map(shareAt))]),
          )
        },
      ),
  )
}
