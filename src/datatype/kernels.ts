// Where the copier's walk ends: runs in lanes, or a table of runs, are handed to a loop or to C.
import type { Cursor } from './cursor.ts'
import { memmove } from './libc.ts'
import { loopsFor } from './loops.ts'
import { mappingAt, REACH } from './memory.ts'
import { ENDS, LOW, LOW_BITS, OFFSETS, RUN_BYTES } from './plan.ts'

/** From this many units in a run, a call to C beats a loop. */
const LONG_RUN_UNITS = 64

/** log2 of the widest unit, up to 8 bytes, that divides all the numbers that were combined into `bits`. */
function widestUnit(bits: number): number {
  return bits & 1 ? 0 : bits & 2 ? 1 : bits & 4 ? 2 : 3
}

/** Copies `bytes` in each lane between two cursors that are in runs. */
export function copyLanes(to: Cursor, from: Cursor, bytes: number, lanes: number): void {
  const toStride = to.laneBytes + to.laneItems
  const fromStride = from.laneBytes + from.laneItems
  let toAddress = to.origin + to.position
  let fromAddress = from.origin + from.position
  let shift = widestUnit(toAddress | fromAddress | toStride | fromStride | bytes)
  if (bytes >= LONG_RUN_UNITS << shift) {
    for (let i = 0; i < lanes; i++) memmove(toAddress + i * toStride, fromAddress + i * fromStride, bytes)
    return
  }
  const widest = Math.max(Math.abs(toStride), Math.abs(fromStride))
  const reachable = lanes * widest < REACH / 2 ? lanes : Math.ceil(REACH / 2 / widest)
  for (let left = lanes; left > 0; ) {
    const count = Math.min(left, reachable) | 0
    const target = mappingAt(toAddress + Math.min(0, (count - 1) * toStride))
    const source = mappingAt(fromAddress + Math.min(0, (count - 1) * fromStride))
    const t = (toAddress - target.base) >> shift
    const f = (fromAddress - source.base) >> shift
    if (loopsFor(target, source, shift).strided(t, toStride >> shift, f, fromStride >> shift, count, bytes >> shift)) {
      toAddress += count * toStride
      fromAddress += count * fromStride
      left -= count
    } else shift--
  }
}

/**
 * Copies the whole entries of a table that lie within the next `bytes`, to or from a run. It starts at the entry that
 * `locate` found, and returns the bytes copied.
 */
export function copyEntries(table: Cursor, flat: Cursor, bytes: number, intoTable: boolean): number {
  const { words, at, entry } = table
  const ends = table.column(ENDS) + entry
  const start = entry === 0 ? 0 : words[ends - 1] | 0
  const count = (start + bytes >= table.itemBytes ? table.entries : table.entryAt(start + bytes)) - entry
  if (count === 0) return 0
  const offsets = table.column(OFFSETS) + entry
  const address = flat.origin + flat.position
  const listed = mappingAt(table.origin + words[at + LOW])
  const packed = mappingAt(address)
  // Sums wrap alike in 32 bits, so only the places that they come to need be small.
  const origin = (table.origin - listed.base) | 0
  for (let shift = widestUnit(words[at + LOW_BITS] | origin | address); ; shift--) {
    const loop = intoTable ? loopsFor(listed, packed, shift).scatter : loopsFor(packed, listed, shift).gather
    const single = words[at + RUN_BYTES] === 1 << shift
    if (loop(words, offsets, ends, start, count, origin, (address - packed.base) >> shift, single)) break
  }
  return words[ends + count - 1] - start
}
