import { expect, test } from 'vitest'
import { ALGORITHMS } from '../../src/coll/algorithms/table.ts'
import { rankCandidates, subjectOf } from '../../src/tune/candidates.ts'
import { bandsOf, search } from '../../src/tune/search.ts'

// Hockney's model, for which the algorithms' costs are published (Thakur, Rabenseifner and Gropp, 2005).
const [ALPHA, BETA] = [1e-5, 1e-9]
const line = (start, slope) => [
  [0, start],
  [1e6, start + slope * 1e6],
]
const link = (alpha) => ({ latency: line(alpha, BETA), gap: line(0, BETA), overhead: line(0, 0) })
const costs = { local: link(ALPHA), copy: line(0, 0), reduce: line(0, 0) }
const oneHost = (size) => ({ hosts: Array(size).fill(0), cores: size })

test.each([
  ['allreduce', 'recursive_doubling', 16, 2 ** 20, (p, n) => Math.log2(p) * (ALPHA + n * BETA)],
  ['allreduce', 'rabenseifner', 16, 2 ** 20, (p, n) => 2 * Math.log2(p) * ALPHA + (2 * (p - 1) * n * BETA) / p],
  ['allreduce', 'ring', 16, 2 ** 20, (p, n) => 2 * (p - 1) * (ALPHA + (n * BETA) / p)],
  ['allreduce', 'ring', 256, 2 ** 20, (p, n) => 2 * (p - 1) * (ALPHA + (n * BETA) / p)],
  ['allgather', 'ring', 7, 800, (p, n) => (p - 1) * (ALPHA + n * BETA)],
  ['alltoall', 'pairwise', 128, 800, (p, n) => (p - 1) * (ALPHA + n * BETA)],
  ['bcast', 'basic_linear', 9, 8000, (p, n) => ALPHA + (p - 1) * n * BETA],
  ['bcast', 'pipeline', 9, 8000, (p, n) => (p - 1) * (ALPHA + n * BETA)],
])('%s by %s on %i ranks costs what the literature says', (collective, algorithm, size, bytes, formula) => {
  const ranked = rankCandidates(subjectOf(collective, bytes), costs, oneHost(size))
  expect(ranked.find(({ pick }) => pick.algorithm === algorithm).seconds / formula(size, bytes)).toBeCloseTo(1, 6)
})

test('every algorithm has a price, at odd sizes too', () => {
  for (const [collective, entries] of Object.entries(ALGORITHMS)) {
    const priced = [2, 5, 8].flatMap((size) => rankCandidates(subjectOf(collective, size << 16), costs, oneHost(size)))
    expect(priced.filter(({ seconds }) => !(seconds >= ALPHA))).toEqual([])
    expect(new Set(priced.map(({ pick }) => pick.algorithm))).toEqual(new Set(entries.map(({ name }) => name)))
  }
})

test('a slow link between hosts changes the best algorithm', () => {
  const best = (costs, hosts) =>
    rankCandidates(subjectOf('allreduce', 1 << 16), costs, { hosts, cores: 8 })[0].pick.algorithm
  const slow = { ...costs, remote: { latency: line(1e-3, 20 * BETA), gap: line(0, 20 * BETA), overhead: line(0, 0) } }
  expect(best(slow, [0, 0, 0, 0, 1, 1, 1, 1])).not.toBe(best(costs, Array(8).fill(0)))
})

/** A machine that behaves as the model says, with noise, and whose default algorithm is `usual`. */
async function searchSimulated(usual, noise) {
  const placement = oneHost(16)
  const ranked = (bytes) => rankCandidates(subjectOf('allreduce', bytes), costs, placement)
  const truth = (bytes, { algorithm, segmentSize }) =>
    ranked(bytes).find(({ pick }) =>
      algorithm === 'default choice' ? usual(pick) : pick.algorithm === algorithm && pick.segmentSize === segmentSize,
    ).seconds
  let ticks = 0
  const time = async ({ bytes, picks, effort }) =>
    picks
      .map((pick) => truth(bytes, pick))
      .map((seconds) => Array.from({ length: effort.rounds }, () => seconds * (1 + noise * Math.sin(ticks++))))
  const heats = await search({ costs, placement, admits: () => true, time }, 'allreduce', 16)
  return { bands: bandsOf(heats, ({ bytes }) => bytes), truth, ranked }
}

test('the search comes close to the best at sizes that it never timed', async () => {
  const { bands, truth, ranked } = await searchSimulated(({ algorithm }) => algorithm === 'basic_linear', 0.01)
  const sizes = Array.from({ length: 17 }, (_, power) => 24 << power)
  const losses = sizes.map(
    (bytes) =>
      truth(
        bytes,
        bands.findLast(({ from }) => from <= bytes),
      ) / ranked(bytes)[0].seconds,
  )
  expect(losses.reduce((a, b) => a * b) ** (1 / sizes.length)).toBeLessThan(1.05)
  expect(bands.at(-1).algorithm).toBe('rabenseifner')
})

test('noise does not displace a default that is the best', async () => {
  expect((await searchSimulated(() => true, 0.015)).bands).toEqual([{ from: 0, algorithm: 'default choice' }])
})
