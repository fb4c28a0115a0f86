// The same calls as mixed.c.
import { deepEqual, equal } from 'node:assert/strict'
import { ANY_SOURCE, ANY_TAG, blocks, MAX, SUM, world } from 'tsmpi'

const LONG = 100000
const { rank, size } = world
const left = (rank + size - 1) % size

const [mine, got] = [new Int32Array(3).fill(rank), new Int32Array(4)]
const status = world.sendrecv(mine.subarray(0, 1), (rank + 1) % size, got, ANY_SOURCE, 7, ANY_TAG)
deepEqual([got[0], status], [left, { source: left, tag: 7, count: 1, bytes: 4 }])

const [field, total] = [Float64Array.from({ length: LONG }, (_, i) => i + rank), new Float64Array(LONG)]
world.allreduce(field, total, SUM)
equal(total.at(-1), (LONG - 1) * size + (size * (size - 1)) / 2)

await world.ibcast(field, 0)
equal(field.at(-1), LONG - 1)

const all = new Int32Array(6)
world.allgatherv(mine.subarray(0, rank + 1), blocks(all, [1, 2, 3]))
deepEqual([...all], [0, 1, 1, 2, 2, 2])

const request = world.allreduceInit(mine.subarray(0, 1), got.subarray(0, 1), MAX)
for (let round = 0; round < 2; round++) {
  mine[0] = rank + round
  request.start()
  request.wait()
  equal(got[0], size - 1 + round)
}

const half = world.split(0, -rank)
half.bcast(mine.subarray(0, 1), 0)
equal(mine[0], size)
half.free()

const neighbors = new Int32Array(2)
world.createCart([size], { periods: [true] }).neighborAllgather(Int32Array.of(rank), neighbors)
deepEqual([...neighbors], [left, (rank + 1) % size])

const bridged = world.split(Math.sign(rank)).createIntercomm(0, world, rank === 0 ? 1 : 0, 5)
bridged.allreduce(Int32Array.of(rank), got.subarray(0, 1), SUM)
equal(got[0], rank === 0 ? (size * (size - 1)) / 2 : 0)

const window = world.createWindow(new Int32Array(2))
window.fence()
window.put(Int32Array.of(rank), (rank + 1) % size, 1)
window.fence()
equal(window.array[1], left)
window.free()

console.log(`TypeScript ${rank}`)
