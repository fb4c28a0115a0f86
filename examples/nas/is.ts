// NAS IS, "integer sort": a bucket sort whose keys change ranks through alltoallv.
//
//   tsmpi run -n 4 examples/nas/is.ts [S|W|A]
import { blocks, IN_PLACE, SUM, world } from 'tsmpi'
import { type ProblemClass, runKernel } from './kernel.ts'
import { Random } from './random.ts'

// The key at `positions[k]` has `published[k] + drift(k, i)` smaller keys in iteration i.
const CLASSES = {
  S: {
    total: 2 ** 16,
    keyBits: 11,
    positions: [48427, 17148, 23627, 62548, 4431],
    published: [0, 18, 346, 64917, 65463],
    drift: (k: number, i: number) => (k < 3 ? i : -i),
  },
  W: {
    total: 2 ** 20,
    keyBits: 16,
    positions: [357773, 934767, 875723, 898999, 404505],
    published: [1249, 11698, 1039987, 1043896, 1048018],
    drift: (k: number, i: number) => (k < 2 ? i - 2 : -i),
  },
  A: {
    total: 2 ** 23,
    keyBits: 19,
    positions: [2112377, 662041, 5336171, 3642833, 4250760],
    published: [104, 17523, 123928, 8288932, 8388264],
    drift: (k: number, i: number) => (k < 3 ? i - 1 : 1 - i),
  },
}
const ITERATIONS = 10
const BUCKET_BITS = 9

function generateKeys(start: number, end: number, keyLimit: number): Int32Array {
  const random = new Random(314159265, 4 * start)
  const r = new Float64Array(4)
  const keys = new Int32Array(end - start)
  for (let i = 0; i < keys.length; i++) {
    random.fill(r)
    keys[i] = (keyLimit / 4) * (r[0] + r[1] + r[2] + r[3])
  }
  return keys
}

/** Entry b is how many keys lie in buckets before b; a key's bucket is `key >> shift`. */
function countBefore(keys: Int32Array, shift: number, buckets: number): Int32Array {
  const before = new Int32Array(buckets + 1)
  for (let i = 0; i < keys.length; i++) before[(keys[i] >> shift) + 1]++
  for (let bucket = 0; bucket < buckets; bucket++) before[bucket + 1] += before[bucket]
  return before
}

function groupByBucket(keys: Int32Array, shift: number, before: Int32Array, grouped: Int32Array): void {
  const next = before.slice()
  for (let i = 0; i < keys.length; i++) grouped[next[keys[i] >> shift]++] = keys[i]
}

/** Gives each rank a run of buckets that holds about its share of all keys: rank r has `cuts[r]` to `cuts[r + 1]`. */
function cutEvenly(before: Int32Array): number[] {
  const total = before[before.length - 1]
  return Array.from({ length: world.size + 1 }, (_, rank) => before.findIndex((n) => n >= (total * rank) / world.size))
}

export function is(problem: ProblemClass): string {
  const { total, keyBits, positions, published, drift } = CLASSES[problem]
  const { rank, size } = world
  const keyLimit = 2 ** keyBits
  const shift = keyBits - BUCKET_BITS
  const { start, end } = world.range(total)
  const keys = generateKeys(start, end, keyLimit)
  const grouped = new Int32Array(keys.length)
  const receiveCounts = new Int32Array(size)
  // Pages that are never touched cost nothing, so the room for the worst case is free.
  const room = new Int32Array(total)
  let mine = room
  let smaller: Int32Array = room

  for (let i = 1; i <= ITERATIONS; i++) {
    if (rank === 0) {
      keys[i] = i
      keys[i + ITERATIONS] = keyLimit - i
    }
    const before = countBefore(keys, shift, 2 ** BUCKET_BITS)
    groupByBucket(keys, shift, before, grouped)
    const allBefore = new Int32Array(before.length)
    world.allreduce(before, allBefore, SUM)

    const cuts = cutEvenly(allBefore)
    const sendCounts = Int32Array.from({ length: size }, (_, to) => before[cuts[to + 1]] - before[cuts[to]])
    world.alltoall(sendCounts, receiveCounts)
    mine = room.subarray(0, allBefore[cuts[rank + 1]] - allBefore[cuts[rank]])
    world.alltoallv(blocks(grouped, sendCounts), blocks(mine, receiveCounts))
    smaller = countBefore(mine, 0, keyLimit)

    const testKeys = Int32Array.from(positions, (at) => (at >= start && at < end ? keys[at - start] : 0))
    world.allreduce(IN_PLACE, testKeys, SUM)
    const found = testKeys.map((key) => smaller[key])
    world.allreduce(IN_PLACE, found, SUM)
    const expected = published.map((base, k) => base + drift(k, i))
    if (expected.some((count, k) => count !== found[k]))
      throw new Error(`Iteration ${i} gave ${found}, not ${expected}`)
  }

  const sorted = new Int32Array(mine.length)
  groupByBucket(mine, 0, smaller, sorted)
  const ends = world.values.allgather(sorted.length > 0 ? [sorted[0], sorted[sorted.length - 1]] : []).flat()
  if (!isAscending(sorted) || !isAscending(Int32Array.from(ends))) throw new Error('The keys are out of order')
  return `${world.values.allreduce(sorted.length, SUM)} keys in order`
}

function isAscending(keys: Int32Array): boolean {
  for (let i = 1; i < keys.length; i++) if (keys[i - 1] > keys[i]) return false
  return true
}

export default (): void => runKernel('IS', is)
