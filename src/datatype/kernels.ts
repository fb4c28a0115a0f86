// The copier's inner loops. They use DataViews, which take any alignment and are one type to V8.
import type { Cursor } from './cursor.ts'
import { memmove } from './libc.ts'
import { mappingAt, REACH } from './memory.ts'
import { ENDS, OFFSETS } from './plan.ts'

/** From this size on, a call to C beats a loop. */
const LONG_RUN_BYTES = 384

function copyWord(to: DataView, t: number, from: DataView, f: number): void {
  const value = from.getFloat64(f, true)
  // The language lets a NaN's payload change on the way, and these bits may be anything.
  // biome-ignore lint/suspicious/noSelfCompare: the cheapest test for NaN
  if (value === value) to.setFloat64(t, value, true)
  else to.setBigInt64(t, from.getBigInt64(f, true), true)
}

function copyShortRun(to: DataView, t: number, from: DataView, f: number, bytes: number): void {
  let done = 0
  for (; done + 8 <= bytes; done += 8) copyWord(to, (t + done) | 0, from, (f + done) | 0)
  if (bytes & 4) {
    to.setInt32(t + done, from.getInt32(f + done, true), true)
    done += 4
  }
  for (; done < bytes; done++) to.setInt8(t + done, from.getInt8(f + done))
}

/** Copies `bytes` in each lane between two cursors that are in runs. */
export function copyLanes(to: Cursor, from: Cursor, bytes: number, lanes: number): void {
  const toStride = to.laneBytes + to.laneItems
  const fromStride = from.laneBytes + from.laneItems
  let toAddress = to.origin + to.position
  let fromAddress = from.origin + from.position
  if (bytes >= LONG_RUN_BYTES) {
    for (let i = 0; i < lanes; i++) memmove(toAddress + i * toStride, fromAddress + i * fromStride, bytes)
    return
  }
  const widest = Math.max(Math.abs(toStride), Math.abs(fromStride))
  const reachable = lanes * widest < REACH / 2 ? lanes : Math.ceil(REACH / 2 / widest)
  for (let left = lanes; left > 0; left -= reachable) {
    const count = Math.min(left, reachable)
    const target = mappingAt(toAddress + Math.min(0, (count - 1) * toStride))
    const source = mappingAt(fromAddress + Math.min(0, (count - 1) * fromStride))
    const t = (toAddress - target.base) | 0
    const f = (fromAddress - source.base) | 0
    const loop = bytes === 8 ? copyWords : bytes === 4 ? copyHalfWords : copyShortRuns
    loop(target.data, t, toStride | 0, source.data, f, fromStride | 0, count | 0, bytes | 0)
    toAddress += count * toStride
    fromAddress += count * fromStride
  }
}

type Loop = (
  to: DataView,
  t: number,
  toStride: number,
  from: DataView,
  f: number,
  fromStride: number,
  count: number,
  bytes: number,
) => void

const copyWords: Loop = (to, t, toStride, from, f, fromStride, count) => {
  for (; count > 0; count--, t = (t + toStride) | 0, f = (f + fromStride) | 0) copyWord(to, t, from, f)
}

const copyHalfWords: Loop = (to, t, toStride, from, f, fromStride, count) => {
  for (; count > 0; count--, t = (t + toStride) | 0, f = (f + fromStride) | 0) {
    to.setInt32(t, from.getInt32(f, true), true)
  }
}

const copyShortRuns: Loop = (to, t, toStride, from, f, fromStride, count, bytes) => {
  for (; count > 0; count--, t = (t + toStride) | 0, f = (f + fromStride) | 0) copyShortRun(to, t, from, f, bytes)
}

/**
 * Copies whole entries of a table, a node whose entries are runs at stride 0, to or from a run. It starts at the
 * entry that `locate` found, and stops before one that is long, far away or past `bytes`. Returns the bytes copied.
 */
export function copyEntries(table: Cursor, flat: Cursor, bytes: number, intoTable: boolean): number {
  const { words, entries, runBytes } = table
  const offsets = table.column(OFFSETS)
  const ends = table.column(ENDS)
  const scattered = mappingAt(table.origin + words[offsets + table.entry])
  const packed = mappingAt(flat.origin + flat.position)
  const origin = table.origin - scattered.base
  const start = (flat.origin + flat.position - packed.base) | 0
  const limit = (start + Math.min(bytes, REACH / 2)) | 0
  const [far, near] = [scattered.data, packed.data]
  let p = start
  for (let entry = table.entry; entry < entries; entry++) {
    const size = runBytes > 0 ? runBytes : words[ends + entry] - (entry === 0 ? 0 : words[ends + entry - 1])
    const s = origin + words[offsets + entry]
    if (size >= LONG_RUN_BYTES || p + size > limit || s < 0 || s >= 1.5 * REACH) break
    if (size === 8) {
      if (intoTable) copyWord(far, s | 0, near, p)
      else copyWord(near, p, far, s | 0)
    } else if (intoTable) copyShortRun(far, s | 0, near, p, size | 0)
    else copyShortRun(near, p, far, s | 0, size | 0)
    p = (p + size) | 0
  }
  return p - start
}
