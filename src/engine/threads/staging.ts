// Reading a fine stride from another core drags a whole cache line across for every element, and the owner must then
// fetch each line back. So the sender packs such data itself, while the receiver unpacks close behind. Past
// a limit the lines have left the owner's cache anyway, and two cores that share the one copy are faster.
//
// The sender alone writes `Cell.STAGED`, and packs to the end before its call returns, so a receiver that has caught
// up never waits for longer than that.
import { yieldCore } from '../../datatype/libc.ts'
import { copy, Region } from '../../datatype/region.ts'
import { jobSettings } from '../../mca/settings.ts'
import { Cell, NOT_STAGED } from './job-memory.ts'
import { words } from './seat.ts'
import { stagingLimit } from './settings.ts'

const STAGING_LIMIT = jobSettings.get(stagingLimit)
/** Longer runs use enough of the cache lines that they touch. */
const FINE_RUN_BYTES = 32
const CHUNKS_WANTED = 16
const MIN_CHUNK_BYTES = 2048
const SPINS_BEFORE_YIELD = 2000
const STAGES_KEPT = 8

const spare: Region[] = []

/** Whether only its own rank should touch it. */
export function isFine({ layout, plan, bytes }: Region): boolean {
  if (plan === undefined || layout === undefined || bytes > STAGING_LIMIT) return false
  return layout.bytes < FINE_RUN_BYTES * layout.place.shape.runs
}

export function takeStage(bytes: number): Region {
  const stage = spare.pop()
  return stage !== undefined && stage.bytes >= bytes ? stage : Region.allocate(bytes)
}

export function returnStage(stage: Region): void {
  if (spare.length < STAGES_KEPT) spare.push(stage)
}

export function isStaged(cell: number): boolean {
  return words[cell + Cell.STAGED] !== NOT_STAGED
}

export function fillStage(cell: number, stage: Region, data: Region): void {
  const chunk = Math.max(MIN_CHUNK_BYTES, (data.bytes / CHUNKS_WANTED) & -MIN_CHUNK_BYTES)
  for (let done = 0; done < data.bytes; ) {
    const step = Math.min(chunk, data.bytes - done)
    copy(stage, done, data, done, step)
    done += step
    Atomics.store(words, cell + Cell.STAGED, done)
  }
}

/** Copies `bytes` of a stage from `offset` on, as they appear. */
export function drainStage(cell: number, into: Region, stage: Region, offset: number, bytes: number): void {
  for (let done = 0, spins = 0; done < bytes; ) {
    const ready = Math.min(Atomics.load(words, cell + Cell.STAGED) - offset, bytes)
    if (ready > done) {
      copy(into, done, stage, offset + done, ready - done)
      done = ready
    } else if (++spins > SPINS_BEFORE_YIELD) yieldCore()
  }
}
