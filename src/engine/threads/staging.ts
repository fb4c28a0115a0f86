// Reading a fine stride from another core drags a whole cache line across for every element, and the owner must then
// fetch each line back. So the sender packs such data itself, while the receiver unpacks close behind. Past
// a limit the lines have left the owner's cache anyway, and two cores that share the one copy are faster.
//
// The sender alone writes `Cell.STAGED`, and packs to the end before its call returns, so a receiver that has caught
// up never waits for longer than that.
import { yieldCore } from '../../datatype/libc.ts'
import { copy, Region } from '../../datatype/region.ts'
import { jobSettings } from '../../mca/settings.ts'
import { Cell, LINE_BYTES, NOT_STAGED } from './job-memory.ts'
import { release, words } from './seat.ts'
import { stagingLimit } from './settings.ts'

const STAGING_LIMIT = jobSettings.get(stagingLimit)
/** Longer runs fill the cache lines that they touch, and enough in a row for the processor to fetch ahead. */
const FINE_RUN_BYTES = 1024
const CHUNKS_WANTED = 8
const MIN_CHUNK_BYTES = 4096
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

/** Both sides copy in the same pieces each time, for which their layouts keep scripts. */
function chunkOf(bytes: number): number {
  return Math.max(MIN_CHUNK_BYTES, (bytes / CHUNKS_WANTED) & -MIN_CHUNK_BYTES)
}

export function fillStage(cell: number, stage: Region, data: Region): void {
  const chunk = chunkOf(data.bytes)
  const memory = stage.array as Uint8Array
  for (let done = 0; done < data.bytes; ) {
    const step = Math.min(chunk, data.bytes - done)
    // The last receiver has these lines. A store to each asks for them all at once, where packing would wait for each.
    for (let at = done; at < done + step; at += LINE_BYTES) memory[at] = 0
    copy(stage, done, data, done, step)
    done += step
    release(cell + Cell.STAGED, done)
  }
}

/** Copies `bytes` of a stage from `offset` on, as they appear. */
export function drainStage(cell: number, into: Region, stage: Region, offset: number, bytes: number): void {
  const chunk = chunkOf(bytes)
  for (let done = 0, staged = 0, spins = 0; done < bytes; done += chunk) {
    const step = Math.min(chunk, bytes - done)
    while (staged < offset + done + step) {
      staged = Atomics.load(words, cell + Cell.STAGED)
      if (++spins > SPINS_BEFORE_YIELD) yieldCore()
    }
    copy(into, done, stage, offset + done, step)
  }
}
