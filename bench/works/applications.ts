// The programs of examples/. The piscina versions run the same kernels, over shared arrays so that no data is copied.
import { equal, ok } from 'node:assert/strict'
import { fileURLToPath } from 'node:url'
import { Piscina } from 'piscina'
import { world } from 'tsmpi'
import { simulate } from '../../examples/heat.ts'
import { improve, moved } from '../../examples/k-means/cluster.ts'
import { ep } from '../../examples/nas/ep.ts'
import { ft } from '../../examples/nas/ft.ts'
import { is } from '../../examples/nas/is.ts'
import type { ProblemClass } from '../../examples/nas/kernel.ts'
import { Random } from '../../examples/nas/random.ts'
import type { Work } from '../harness/suite.ts'
import type { PiscinaTask } from './piscina-tasks.ts'

const DIMENSIONS = 8
const CLUSTERS = 16

const shared = (length: number): Float64Array => new Float64Array(new SharedArrayBuffer(8 * length))
/** Enough for the computing to outweigh the page faults of a fresh plate. */
const stepsFor = (n: number): number => Math.max(200, 2 ** 25 / n ** 2)

function fillPoints(coordinates: Float64Array, firstPoint: number): Float64Array {
  new Random(271828183, firstPoint * DIMENSIONS).fill(coordinates)
  return coordinates
}

function twoWorkers(): { both(task: (half: number) => PiscinaTask): Promise<Float64Array[]>; close(): unknown } {
  const pool = new Piscina({
    filename: fileURLToPath(new URL('./worker-entry.mjs', import.meta.url)),
    workerData: { module: new URL('./piscina-tasks.ts', import.meta.url).href },
    minThreads: 2,
    maxThreads: 2,
  })
  return { both: (task) => Promise.all([pool.run(task(0)), pool.run(task(1))]), close: () => pool.destroy() }
}

/** A kernel checks its own result. */
const nas =
  (kernel: (problem: ProblemClass) => string): Work =>
  (_, problem) => ({ step: () => kernel(problem as ProblemClass) })

function expectWarmed(firstRow: Float64Array, n: number): void {
  ok(firstRow[n / 2] > 80 && firstRow[n / 2] < 100)
}

const heat: Work = (n) => {
  let band: Float64Array
  return { step: () => (band = simulate(n, stepsFor(n))), verify: () => world.rank > 0 || expectWarmed(band, n) }
}

const heatOnPiscina: Work = (n) => {
  const { both, close } = twoWorkers()
  const width = n + 2
  let [now, next] = [shared(width * width), shared(width * width)]
  return {
    async step() {
      next.set(now.fill(20).fill(100, 0, width))
      for (let step = 0; step < stepsFor(n); step++) {
        await both((half) => ({ relax: [now, next, width, 1 + (half * n) / 2, 1 + ((half + 1) * n) / 2] }))
        ;[now, next] = [next, now]
      }
    },
    verify: () => expectWarmed(now.subarray(width), n),
    close,
  }
}

const kMeans: Work = (count) => {
  const { start, end } = world.range(count)
  const points = {
    coordinates: fillPoints(new Float64Array((end - start) * DIMENSIONS), start),
    dimensions: DIMENSIONS,
  }
  const centres = fillPoints(new Float64Array(CLUSTERS * DIMENSIONS), 0)
  let counts: Float64Array
  return {
    step: () => ({ counts } = improve(points, centres)),
    verify: () =>
      equal(
        counts.reduce((a, b) => a + b),
        count,
      ),
  }
}

const kMeansOnPiscina: Work = (count) => {
  const { both, close } = twoWorkers()
  const halves = [0, count / 2].map((start) => fillPoints(shared((count / 2) * DIMENSIONS), start))
  const centres = fillPoints(new Float64Array(CLUSTERS * DIMENSIONS), 0)
  let totals: Float64Array
  return {
    async step() {
      const [a, b] = await both((half) => ({ tally: [{ coordinates: halves[half], dimensions: DIMENSIONS }, centres] }))
      totals = a.map((sum, i) => sum + b[i])
      moved(centres, totals, DIMENSIONS)
    },
    verify: () =>
      equal(
        totals.subarray(centres.length).reduce((a, b) => a + b),
        count,
      ),
    close,
  }
}

export const applicationWorks = { EP: nas(ep), IS: nas(is), FT: nas(ft), heat, heatOnPiscina, kMeans, kMeansOnPiscina }
