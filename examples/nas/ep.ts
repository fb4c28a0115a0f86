// NAS EP, "embarrassingly parallel": sums of Gaussian deviates, with one reduction at the end.
//
//   tsmpi run -n 4 examples/nas/ep.ts [S|W|A]
import { IN_PLACE, SUM, world } from 'tsmpi'
import { type ProblemClass, runKernel } from './kernel.ts'
import { Random } from './random.ts'

const CLASSES = {
  S: { pairs: 2 ** 24, published: [-3.24783465203474e3, -6.958407078382297e3] },
  W: { pairs: 2 ** 25, published: [-2.863319731645753e3, -6.320053679109499e3] },
  A: { pairs: 2 ** 28, published: [-4.295875165629892e3, -1.580732573678431e4] },
}
const BATCH_PAIRS = 1024

/** Marsaglia's polar method. Overwrites `uniform`. */
function addDeviates(uniform: Float64Array, sums: Float64Array): void {
  // Keeping the points inside the unit circle without a branch spares a misprediction for every fifth pair.
  let kept = 0
  for (let i = 0; i < uniform.length; i += 2) {
    const u = 2 * uniform[i] - 1
    const v = 2 * uniform[i + 1] - 1
    uniform[kept] = u
    uniform[kept + 1] = v
    kept += 2 * Number(u * u + v * v <= 1)
  }
  for (let i = 0; i < kept; i += 2) {
    const u = uniform[i]
    const v = uniform[i + 1]
    const t = u * u + v * v
    const factor = Math.sqrt((-2 * Math.log(t)) / t)
    sums[0] += u * factor
    sums[1] += v * factor
  }
}

export function ep(problem: ProblemClass): string {
  const { pairs, published } = CLASSES[problem]
  const { start, end } = world.range(pairs / BATCH_PAIRS)
  const uniform = new Float64Array(2 * BATCH_PAIRS)
  const random = new Random(271828183, start * uniform.length)
  const sums = new Float64Array(2)
  for (let batch = start; batch < end; batch++) {
    random.fill(uniform)
    addDeviates(uniform, sums)
  }
  world.allreduce(IN_PLACE, sums, SUM)

  if (!published.every((sum, axis) => Math.abs(sums[axis] / sum - 1) <= 1e-8)) {
    throw new Error(`The sums are ${sums}, not ${published}`)
  }
  return `sums ${sums.join(', ')}`
}

export default (): void => runKernel('EP', ep)
