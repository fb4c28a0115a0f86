// Where the copier's walk ends: runs in lanes, or a table of runs, are handed to a loop.
import type { Cursor } from './cursor.ts'
import { GATHER, loopFor, SCATTER } from './loops.ts'
import { mappingAt, REACH } from './memory.ts'
import { ADDRESS, ENDS, LOW, LOW_BITS, PAIRS, RUN_BYTES } from './plan.ts'
import { type Script, Step } from './script.ts'

let recording: Script | undefined

/** Has the steps that follow noted in a script, or in none. */
export function recordInto(script: Script | undefined): void {
  recording = script
}

function take(step: Step): void {
  step.run(0, 0)
  recording?.add(step)
}

/** log2 of the widest unit, up to 8 bytes, that divides all the numbers that were combined into `bits`. */
function widestUnit(bits: number): number {
  return bits & 1 ? 0 : bits & 2 ? 1 : bits & 4 ? 2 : 3
}

/** Copies `bytes` in each lane between two cursors that are in runs. */
export function copyLanes(to: Cursor, from: Cursor, runBytes: number, runs: number): void {
  const toStride = to.laneBytes + to.laneItems
  const fromStride = from.laneBytes + from.laneItems
  const joined = toStride === runBytes && fromStride === runBytes
  const bytes = joined ? runs * runBytes : runBytes
  const lanes = joined ? 1 : runs
  let toAddress = to.origin + to.position
  let fromAddress = from.origin + from.position
  const shift = widestUnit(toAddress | fromAddress | toStride | fromStride | bytes)
  const widest = Math.max(Math.abs(toStride), Math.abs(fromStride))
  const reachable = lanes * widest < REACH / 2 ? lanes : Math.ceil(REACH / 2 / widest)
  const length = bytes < REACH ? bytes >> shift : bytes / (1 << shift)
  for (let left = lanes; left > 0; left -= reachable) {
    const count = Math.min(left, reachable) | 0
    const target = mappingAt(toStride < 0 ? toAddress + (count - 1) * toStride : toAddress)
    const source = mappingAt(fromStride < 0 ? fromAddress + (count - 1) * fromStride : fromAddress)
    const t = (toAddress - target.base) >> shift
    const f = (fromAddress - source.base) >> shift
    const loop = loopFor(target, source, shift, length)
    take(new Step(loop, shift, t, toStride >> shift, f, fromStride >> shift, count, length))
    toAddress += count * toStride
    fromAddress += count * fromStride
  }
}

/**
 * Copies the whole entries of a table that lie within the next `bytes`, to or from a run. It starts at the entry that
 * `locate` found, and returns the bytes copied.
 */
export function copyEntries(table: Cursor, flat: Cursor, bytes: number, intoTable: boolean): number {
  const { words, at, entry } = table
  const ends = table.column(ENDS) + entry
  const start = entry === 0 ? 0 : words[ends - 1]
  const count = (start + bytes >= table.itemBytes ? table.entries : table.entryAt(start + bytes)) - entry
  if (count === 0) return 0
  const listing = mappingAt(words[at + ADDRESS])
  const pairs = ((words[at + ADDRESS] - listing.base) >> 2) + 2 * (table.column(PAIRS) - at + entry)
  const address = flat.origin + flat.position
  const listed = mappingAt(table.origin + words[at + LOW])
  const packed = mappingAt(address)
  // Sums wrap alike in 32 bits, so only the places that they come to need be small.
  const origin = (table.origin - listed.base) | 0
  const shift = widestUnit(words[at + LOW_BITS] | origin | address)
  const length = words[at + RUN_BYTES] >> shift
  const index = (address - packed.base) >> shift
  take(
    intoTable
      ? new Step(
          loopFor(listed, packed, shift, length, SCATTER, listing),
          shift,
          origin,
          pairs,
          index,
          0,
          count,
          length,
        )
      : new Step(
          loopFor(packed, listed, shift, length, GATHER, listing),
          shift,
          index,
          0,
          origin,
          pairs,
          count,
          length,
        ),
  )
  return words[ends + count - 1] - start
}
