// A long message stays in the sender's memory, and a cell tracks its one copy.
//
//   POSTED ──sender──▶ CANCELLED ───────────────────────────────┐
//      └──receiver──▶ TAKEN ──receiver, having copied it alone──┼──receiver──▶ RELEASED
//                       └──either──▶ SHARED ──both copy chunks──┘
//
// The two ways out of POSTED are swaps, so a message is cancelled or received, never both. SHARED is stored by
// whoever wrote the target: the receiver, or a sender that has claimed an offer, who may also skip TAKEN. A side
// touches the other's memory only while it holds a chunk that is not yet counted as copied, and so only while that
// memory is held. The sender reuses a cell only once it is RELEASED.
import { BYTES } from '../../datatype/element.ts'
import { copy, Region } from '../../datatype/region.ts'
import { callError } from '../../errors.ts'
import { Cell, NOT_STAGED } from './job-memory.ts'
import { acquire, doubles, layout, me, wake, words } from './seat.ts'

export const POSTED = 0
export const CANCELLED = 1
export const TAKEN = 2
export const SHARED = 3
export const RELEASED = 4

const CHUNKS_WANTED = 8
const MIN_CHUNK_BYTES = 16 * 1024
const MAX_CHUNK_BYTES = 256 * 1024

/** Cells whose send is over, though the receiver may not have released them yet. */
const retired: number[] = []
let everUsed = 0
let cursor = 0

function takeRetired(tries: number): number | undefined {
  for (let left = Math.min(tries, retired.length); left > 0; left--) {
    cursor = (cursor + 1) % retired.length
    const cell = retired[cursor]
    if (stateOf(cell) !== RELEASED) continue
    retired[cursor] = retired[retired.length - 1]
    retired.pop()
    return cell
  }
  return undefined
}

/** A POSTED cell that points at `source`. */
export function openCell(source: Region, staged: boolean): number {
  const unused = everUsed < layout.cellsPerRank
  let cell = takeRetired(unused ? 2 : retired.length)
  if (cell === undefined) {
    if (!unused) {
      throw callError(
        'ERR_NO_MEM',
        `would leave over ${layout.cellsPerRank} sends unreceived. Wait for some of them first.`,
      )
    }
    cell = layout.cells(me) + everUsed++ * (Cell.BYTES >> 2)
  }
  source.describe(doubles, (cell >> 1) + Cell.SOURCE_F64)
  words[cell + Cell.STATE] = POSTED
  words[cell + Cell.CHUNKS_CLAIMED] = 0
  words[cell + Cell.CHUNKS_COPIED] = 0
  words[cell + Cell.STAGED] = staged ? 0 : NOT_STAGED
  return cell
}

export function retireCell(cell: number): void {
  retired.push(cell)
}

export function stateOf(cell: number): number {
  return acquire(cell + Cell.STATE)
}

/** Leaves POSTED for `state` if the cell is still there, and gives the state that it was in. */
export function leavePosted(cell: number, state: number): number {
  return Atomics.compareExchange(words, cell + Cell.STATE, POSTED, state)
}

export function setState(cell: number, state: number, peer: number): void {
  Atomics.store(words, cell + Cell.STATE, state)
  wake(peer)
}

const remote = new Region()

/** The sender's data, for a receiver that has TAKEN the cell. Valid until the next call. */
export function sourceOf(cell: number, bytes: number): Region {
  return remote.adopt(doubles, (cell >> 1) + Cell.SOURCE_F64, bytes, BYTES)
}

/**
 * Copies the chunks of a SHARED cell that nobody has claimed, and says whether all are now copied. The sides work from
 * opposite ends, so that in a repeated transfer each keeps the same lines in its cache.
 */
export function copyChunks(cell: number, own: Region, bytes: number, sending: boolean, peer: number): boolean {
  const chunkBytes = Math.max(
    MIN_CHUNK_BYTES,
    Math.min(MAX_CHUNK_BYTES, Math.ceil(bytes / CHUNKS_WANTED / 4096) * 4096),
  )
  const chunks = Math.ceil(bytes / chunkBytes)
  if (acquire(cell + Cell.CHUNKS_CLAIMED) < chunks) {
    let copied = 0
    while (Atomics.add(words, cell + Cell.CHUNKS_CLAIMED, 1) < chunks) {
      const offset = (sending ? chunks - 1 - copied : copied) * chunkBytes
      if (copied++ === 0)
        remote.adopt(doubles, (cell >> 1) + (sending ? Cell.TARGET_F64 : Cell.SOURCE_F64), bytes, BYTES)
      copy(sending ? remote : own, offset, sending ? own : remote, offset, Math.min(chunkBytes, bytes - offset))
    }
    if (Atomics.add(words, cell + Cell.CHUNKS_COPIED, copied) + copied === chunks) wake(peer)
  }
  return acquire(cell + Cell.CHUNKS_COPIED) === chunks
}
