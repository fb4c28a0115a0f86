import { endToEnd, range } from '../numbers.ts'
import type { Call, Collective, Partition } from './call.ts'

/** A call as the whole communicator makes it. */
export interface Outline
  extends Pick<Call, 'collective' | 'bytes'>,
    Partial<Pick<Call, 'root' | 'inPlace' | 'reducer' | 'blocking'>> {
  /**
   * For `v` and `w` collectives, the bytes of the block that goes from one rank to another: by default, equal
   * shares of `bytes`. The gathers ask with `to` 0 and the scatters with `from` 0.
   */
  blockBytes?(from: number, to: number): number
  /** Where blocks of these sizes lie: by default, end to end. */
  place?(sizes: readonly number[]): readonly number[]
}

/** Whether each rank's block has a size of its own. */
export function isVaried(collective: Collective): boolean {
  return /[vw]$|^reduceScatter$/.test(collective)
}

/** Whether the collective takes an operation. */
export function isReduction(collective: Collective): boolean {
  return /reduce|scan/.test(collective)
}

export function hasRoot(collective: Collective): boolean {
  return /^(bcast|reduce|gatherv?|scatterv?)$/.test(collective)
}

/** The call that one rank makes, for looking at a collective without running it. */
export function callFor(outline: Outline, size: number, rank = 0): Call {
  const { collective, bytes, root = 0, reducer, blocking = true, place = endToEnd } = outline
  const varied = isVaried(collective)
  const unit = reducer?.itemBytes ?? 1
  const share = (index: number): number =>
    (Math.floor(bytes / unit / size) + Number(index < (bytes / unit) % size)) * unit
  const uniform = collective === 'reduceScatterBlock' ? bytes / size : bytes
  const between = (from: number, to: number): number =>
    varied ? (outline.blockBytes?.(from, to) ?? share((from + to) % size)) : uniform

  type Side = { bytes: number; blocks?: Partition }
  const blocksOf = (sizeOf: (peer: number) => number): Side => {
    if (!varied) return { bytes: size * uniform }
    const sizes = range(size).map(sizeOf)
    const offsets = place(sizes)
    return {
      bytes: sizes.reduce((end, each, peer) => Math.max(end, offsets[peer] + each), 0),
      blocks: { sizes, offsets },
    }
  }

  const none: Side = { bytes: 0 }
  const central = !hasRoot(collective) || rank === root
  let send: Side = collective === 'bcast' ? none : { bytes }
  let recv: Side = central || collective === 'bcast' ? { bytes } : none
  if (collective.includes('gather')) {
    send = { bytes: between(rank, 0) }
    recv = central ? blocksOf((from) => between(from, 0)) : none
  } else if (/scatter/i.test(collective)) {
    send = central ? blocksOf((to) => between(0, to)) : none
    recv = { bytes: between(0, rank) }
  } else if (collective.startsWith('alltoall')) {
    send = blocksOf((to) => between(rank, to))
    recv = blocksOf((from) => between(from, rank))
  }

  const inPlace = central && (outline.inPlace ?? false)
  if (inPlace && collective.startsWith('scatter')) recv = none
  else if (inPlace) [send, recv] = [none, collective.startsWith('reduceScatter') ? send : recv]
  return {
    collective,
    root,
    bytes: varied && collective !== 'allgatherv' && collective !== 'reduceScatter' ? 0 : bytes,
    sendBytes: send.bytes,
    recvBytes: recv.bytes,
    sendBlocks: send.blocks,
    recvBlocks: recv.blocks,
    inPlace,
    reducer,
    blocking,
  }
}
