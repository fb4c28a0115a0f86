import assert from 'node:assert/strict'
import { SUM } from 'tsmpi'
import { dataOf, INT32 } from './buffers.ts'
import { Random, range } from './random.ts'
import type { Scene } from './scene.ts'

const SHAPES: ((random: Random, count: number) => unknown)[] = [
  (random) => random.pick([undefined, null, true, -0, Number.NaN, 2n ** 70n, random.below() / 7]),
  (random, count) => random.pick(['a', 'é', '😀']).repeat(count),
  (random, count) => ({ id: random.below(), data: dataOf(count, random.below()) }),
  (random, count) => new Map([[new Date(random.below()), Uint8Array.from(dataOf(count, random.below()))]]),
  (random, count) => range(count % 500).map((id) => ({ id, name: `${random.below()}` })),
]

/** A value of about `count` elements that any rank can work out from `key`. */
export function valueFor(count: number, ...key: number[]): unknown {
  const random = new Random(...key)
  return random.pick(SHAPES)(random, count)
}

export function valuesCollective(scene: Scene): void {
  const { values, rank, size } = scene.comm
  const [salt, root] = [scene.shared.below(), scene.shared.below(size)]
  const count = scene.count(INT32, 4 * size * size)
  const from = (source: number, dest = 0) => valueFor(count, salt, source, dest)
  const ranks = range(size)
  const below = (end: number) => (end === 0 ? undefined : range(end).map((source) => from(source)))
  const join = (a: unknown[], b: unknown[]) => [...a, ...b]
  const calls: Record<string, () => [actual: unknown, expected: unknown]> = {
    bcast: () => [values.bcast(from(rank), root), from(root)],
    gather: () => [values.gather(from(rank), root), below(rank === root ? size : 0)],
    scatter: () => [
      values.scatter(
        ranks.map((dest) => from(rank, dest)),
        root,
      ),
      from(root, rank),
    ],
    allgather: () => [values.allgather(from(rank)), below(size)],
    alltoall: () => [values.alltoall(ranks.map((dest) => from(rank, dest))), ranks.map((source) => from(source, rank))],
    reduce: () => [values.reduce([from(rank)], join, root), below(rank === root ? size : 0)],
    allreduce: () => [values.allreduce([from(rank)], join), below(size)],
    scan: () => [values.scan([from(rank)], join), below(rank + 1)],
    exscan: () => [values.exscan([from(rank)], join), below(rank)],
    sum: () => [values.allreduce(salt + rank, SUM), size * salt + (size * (size - 1)) / 2],
  }
  const [name, call] = scene.shared.entry(calls)
  scene.note(`values.${name} of ${count}`)
  assert.deepEqual(...call())
}
