// A random correct program for each seed. Every rank draws the whole program, plays its own part, and compares
// what it gets with a sequential calculation.
import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { type PiggybackMethod, piggyback, world } from 'tsmpi'
import { atomics } from './atomics.ts'
import { collective } from './collectives.ts'
import { derive } from './communicators.ts'
import { fromAnyone, inOrder, loop, outOfOrder, shift } from './messages.ts'
import { packing } from './packing.ts'
import { hash } from './random.ts'
import { Scene } from './scene.ts'
import { twoGroups } from './two-groups.ts'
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
  twoGroups,
  nested,
  nested,
]

let chosen = STEPS

async function play(scene: Scene, steps: number): Promise<void> {
  for (let step = 0; step < steps; step++) {
    await scene.shared.pick(chosen)(scene)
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
  /** How to attach its sender and tag to every message, if at all. */
  method?: PiggybackMethod
  /** The names of the steps to draw from; all by default. */
  steps?: string[]
}

function attachSenders(method: PiggybackMethod): void {
  piggyback({
    bytes: 4,
    method,
    attach: (out, { comm, tag }) => out.setUint32(0, hash(comm.rank, tag)),
    arrive: (data, { call, peer, tag }) => assert.equal(data.getUint32(0), hash(peer, tag), `${call} from ${peer}`),
  })
}

/** Gives how many programs ran. */
export default async function runBatch({ firstSeed, programs, seconds, logs, method, steps }: Batch): Promise<number> {
  chosen = STEPS.filter(({ name }) => steps?.includes(name) ?? true)
  if (method) attachSenders(method)
  const end = Date.now() + seconds * 1000
  let seed = firstSeed
  do {
    const log = join(logs, String(world.rank))
    writeFileSync(log, `program ${seed}\n`)
    await play(new Scene(world, seed, log), 10)
  } while (++seed < firstSeed + programs && world.values.bcast(Date.now() < end))
  return seed - firstSeed
}
