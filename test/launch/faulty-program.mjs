// Passes long messages round a ring until one rank, with its transfers in flight, does what the plan says.
import assert from 'node:assert/strict'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { SUM, waitAll, world } from 'tsmpi'

const { fault, victim, round: fatalRound, microseconds, length } = JSON.parse(process.env.FAULT_PLAN)
const { rank, size } = world
setFlagsFromString('--expose-gc')
const collectGarbage = runInNewContext('gc')

const FAULTS = {
  throw() {
    throw new Error('injected')
  },
  exit: () => process.exit(5),
  abort: () => world.abort(6),
  heap() {
    for (const kept = []; ; ) kept.push(new Array(10_000).fill(0))
  },
  gc: collectGarbage,
}

function expectAll(array, value) {
  for (let i = 0; i < length; i += 509) assert.equal(array[i], value)
}

for (let round = 0; fault !== 'gc' || round <= fatalRound; round++) {
  const left = (rank + size - 1) % size
  const received = new Float64Array(length)
  const requests = [
    world.irecv(received, left),
    world.isend(new Float64Array(length).fill(round + rank), (rank + 1) % size),
  ]
  console.log(`${rank} ${round}`)
  if (rank === victim && round === fatalRound) {
    for (const until = performance.now() + microseconds / 1000; performance.now() < until; );
    console.error('striking')
    FAULTS[fault]?.()
  }
  waitAll(requests)
  expectAll(received, round + left)
  const total = new Float64Array(length)
  world.allreduce(received, total, SUM)
  expectAll(total, size * round + (size * (size - 1)) / 2)
}
