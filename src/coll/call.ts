import type { Partition } from '../engine/library.ts'
import type { Reducer } from '../op/reducer.ts'

/** In the order of Open MPI's collective ids. */
export const COLLECTIVES = [
  'allgather',
  'allgatherv',
  'allreduce',
  'alltoall',
  'alltoallv',
  'alltoallw',
  'barrier',
  'bcast',
  'exscan',
  'gather',
  'gatherv',
  'reduce',
  'reduceScatter',
  'reduceScatterBlock',
  'scan',
  'scatter',
  'scatterv',
  'neighborAllgather',
  'neighborAllgatherv',
  'neighborAlltoall',
  'neighborAlltoallv',
  'neighborAlltoallw',
] as const

/** A collective's name, as its blocking method spells it. */
export type Collective = (typeof COLLECTIVES)[number]

export type { Partition }

/** All about a collective call except its buffers. Equal calls share one choice and one schedule. */
export interface Call {
  readonly collective: Collective
  /** 0 where there is no root. */
  readonly root: number
  /**
   * The size that all ranks agree on: the whole buffer of `bcast` and of reductions (the send side of the two that
   * scatter), one rank's block in the gathers, scatters and `alltoall`, the sum of the blocks in `allgatherv`, and 0
   * in the other `v` and `w` collectives. A choice may depend on this, never on the two sizes below.
   */
  readonly bytes: number
  /** The sizes of this rank's own buffers; 0 for one that it does not use. `bcast` has only a receive buffer. */
  readonly sendBytes: number
  readonly recvBytes: number
  readonly sendBlocks: Partition | undefined
  readonly recvBlocks: Partition | undefined
  /** This rank passed `IN_PLACE`, so it has one buffer: the send buffer in the scatters, else the receive buffer. */
  readonly inPlace: boolean
  readonly reducer: Reducer | undefined
  /** False for the nonblocking and persistent forms. */
  readonly blocking: boolean
  /** @internal For a call that is only described: its size as rules files count it, which no real call need have. */
  readonly ruleBytes?: number
}

/** The message size as Open MPI's rules files count it. */
export function ruleBytes(
  collective: Collective,
  { size, bytes, unit }: Record<'size' | 'bytes' | 'unit', number>,
): number {
  switch (collective) {
    case 'allgather':
    case 'alltoall':
    case 'gather':
    case 'scatter':
      return bytes * size
    case 'allgatherv':
      return Math.floor(bytes / size)
    case 'scan':
    case 'exscan':
      return unit * size
    default:
      return bytes
  }
}
