import type { Call, Partition } from './call.ts'
import { type Piece, part, type Schedule, ScheduleBuilder } from './schedule.ts'

/** An algorithm's parameters; 0 asks for its own default. */
export interface Parameters {
  readonly fanout: number
  readonly segmentSize: number
  readonly maxRequests: number
}

export const DEFAULT_PARAMETERS: Parameters = { fanout: 0, segmentSize: 0, maxRequests: 0 }

/** One rank's view of a collective: all that an algorithm may know. */
export interface Shape extends Parameters {
  readonly rank: number
  readonly size: number
  readonly root: number
  /** The size that all ranks agree on; see `Call.bytes`. */
  readonly bytes: number
  /** Data may be split only at multiples of this: a reduction's item, else one byte. */
  readonly unit: number
  readonly commutative: boolean
  /**
   * This rank's input and output. In place, the input is where MPI says it is, so it may be the output or a part of
   * it. `bcast` has one buffer, which is both.
   */
  readonly send: Piece
  readonly recv: Piece
  /** The part of the input meant for a rank, and the part of the output that comes from one. */
  sendBlock(rank: number): Piece
  recvBlock(rank: number): Piece
}

/** Writes one rank's steps. */
export type Algorithm = (shape: Shape, schedule: ScheduleBuilder) => void

/** One rank's schedule for a call. This is the one place that knows what `IN_PLACE` means. */
export function buildSchedule(
  algorithm: Algorithm,
  call: Call,
  rank: number,
  size: number,
  parameters: Parameters,
): Schedule {
  const { collective, root, bytes, reducer, recvBlocks } = call
  const schedule = new ScheduleBuilder()
  const blockBytes = collective === 'reduceScatterBlock' ? bytes / size : bytes
  const blockOf = (whole: Piece, blocks: Partition | undefined, index: number): Piece =>
    blocks ? part(whole, blocks.offsets[index], blocks.sizes[index]) : part(whole, index * blockBytes, blockBytes)

  let send: Piece = { area: 'send', offset: 0, bytes: call.sendBytes }
  let recv: Piece = { area: 'recv', offset: 0, bytes: call.recvBytes }
  let { sendBlocks } = call
  if (collective === 'bcast') send = recv
  else if (call.inPlace) {
    if (collective.includes('gather')) send = blockOf(recv, recvBlocks, rank)
    else if (collective.startsWith('scatter')) recv = blockOf(send, sendBlocks, rank)
    else if (collective.startsWith('alltoall') || collective.startsWith('reduceScatter')) {
      // Output would overwrite input that other ranks have yet to get.
      send = schedule.scratch(recv.bytes)
      schedule.copy(recv, send)
      sendBlocks ??= recvBlocks
      if (reducer) recv = part(recv, 0, blockOf(send, sendBlocks, rank).bytes)
    } else send = recv
  }

  algorithm(
    {
      fanout: parameters.fanout,
      segmentSize: parameters.segmentSize,
      maxRequests: parameters.maxRequests,
      rank,
      size,
      root,
      bytes,
      unit: reducer?.itemBytes ?? 1,
      commutative: reducer?.op.commutative ?? true,
      send,
      recv,
      sendBlock: (index) => blockOf(send, sendBlocks, index),
      recvBlock: (index) => blockOf(recv, recvBlocks, index),
    },
    schedule,
  )
  return schedule.finish()
}
