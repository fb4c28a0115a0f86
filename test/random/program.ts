// A random correct program for each seed. Every rank draws the whole program, plays its own part, and compares
// what it gets with a sequential calculation.
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { world } from 'tsmpi'
import { atomics } from './atomics.ts'
import { collective } from './collectives.ts'
import { derive } from './communicators.ts'
import { fromAnyone, inOrder, loop, outOfOrder, shift } from './messages.ts'
import { packing } from './packing.ts'
import { Scene } from './scene.ts'
import { valuesCollective } from './values.ts'
import { oneSided } from './windows.ts'

/** Runs a shorter program on a new communicator, while the old one's requests are in flight. */
async function nested(scene: Scene): Promise<void> {
  const [comm, neighbors] = derive(scene)
  const seed = scene.shared.below()
  if (comm === null) return
  await play(Object.assign(new Scene(comm, seed, scene.log), { neighbors, pool: scene.pool }), 4)
  comm.free()
}

const STEPS = [
  ...new Array(8).fill(collective),
  valuesCollective,
  inOrder,
  outOfOrder,
  fromAnyone,
  shift,
  loop,
  loop,
  packing,
  oneSided,
  atomics,
  nested,
  nested,
]

async function play(scene: Scene, steps: number): Promise<void> {
  for (let step = 0; step < steps; step++) {
    await scene.shared.pick(STEPS)(scene)
    if (scene.own.oneIn(3)) await scene.settle()
  }
  await scene.settle()
}

export interface Batch {
  firstSeed: number
  programs: number
  /** No program starts after so long. */
  seconds: number
  /** A folder for each rank's log. */
  logs: string
}

/** Gives how many programs ran. */
export default async function runBatch({ firstSeed, programs, seconds, logs }: Batch): Promise<number> {
  const end = Date.now() + seconds * 1000
  let seed = firstSeed
  do {
    const log = join(logs, String(world.rank))
    writeFileSync(log, `program ${seed}\n`)
    await play(new Scene(world, seed, log), 10)
  } while (++seed < firstSeed + programs && world.values.bcast(Date.now() < end))
  return seed - firstSeed
}
