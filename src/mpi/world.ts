import { createRequire } from 'node:module'
import { hostname } from 'node:os'
import { checkModelFits } from '../coll/components/model.ts'
import type { Engine } from '../engine/engine.ts'
import { placement } from '../engine/native/launcher.ts'
import { ThreadsEngine } from '../engine/threads/engine.ts'
import { current } from '../errors.ts'
import { adoptSettings } from '../mca/job.ts'
import { jobSettings } from '../mca/settings.ts'
import { isSupervised } from '../mca/sources.ts'
import { Communicator } from './communicator.ts'

adoptSettings()

/** A process that a launcher started is one rank of the native engine, whose bundle nothing else loads. */
export const engine: Engine = placement() ? createRequire(import.meta.url)('./native.cjs').engine : new ThreadsEngine()
current.rank = engine.world.rank
if (!isSupervised()) jobSettings.guard(() => checkModelFits(jobSettings, engine))

/** All the ranks of the job. */
export const world: Communicator = new Communicator(engine.world, jobSettings)
world.name = 'world'

/** This rank alone. */
export const commSelf: Communicator = new Communicator(engine.self, jobSettings)
commSelf.name = 'commSelf'

/** Seconds since some moment in the past. Ranks on one host share that moment. */
export function wtime(): number {
  const [seconds, nanoseconds] = process.hrtime()
  return seconds + nanoseconds / 1e9
}

/** The name of this rank's host. */
export function processorName(): string {
  return hostname()
}
