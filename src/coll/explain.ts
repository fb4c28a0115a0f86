import { range } from '../numbers.ts'
import type { Call } from './call.ts'
import { callFor, isVaried } from './call-for.ts'
import { type Choice, scheduleOf } from './component.ts'
import type { Piece, Schedule } from './schedule.ts'

/** How a collective call would be carried out, and why. */
export interface Explanation {
  readonly component: string
  readonly algorithm: string
  /** The number of chains or the radix; 0 if the algorithm has neither. */
  readonly fanout: number
  /** The bytes in a stage of its pipeline; 0 if it has none. */
  readonly segmentSize: number
  /** Whether ranks read each other's arrays directly, instead of passing point-to-point messages. */
  readonly direct: boolean
  /** The ranks that pass on data that they received, or a result made from it. An MPI library does not tell. */
  readonly relays: readonly number[]
  readonly reason: string
}

/** Any rank's schedule for the call that one rank makes. Where it cannot know the others' counts, all have one byte. */
export function schedulesOf(choice: Choice, call: Call, size: number): ((rank: number) => Schedule) | undefined {
  if (!choice.build || call.collective.startsWith('neighbor')) return undefined
  const { collective, bytes, root, reducer } = call
  const shared = isVaried(collective) && bytes > 0 ? (call.recvBlocks ?? call.sendBlocks) : undefined
  const blockBytes = (from: number, to: number): number => shared?.sizes[from + to] ?? 1
  const outline = { collective, bytes, root, reducer, ...((shared || bytes === 0) && { blockBytes }) }
  return (rank) => scheduleOf(choice, callFor(outline, size, rank), rank, size)
}

function relays({ rounds }: Schedule): boolean {
  const foreign: Record<Piece['area'], Piece[]> = { send: [], recv: [], scratch: [] }
  const isForeign = ({ area, offset, bytes }: Piece): boolean =>
    foreign[area].some((other) => Math.max(offset, other.offset) < Math.min(offset + bytes, other.offset + other.bytes))
  for (const step of rounds.flat()) {
    if (step.action === 'send' && isForeign(step.piece)) return true
    if (step.action === 'receive') foreign[step.piece.area].push(step.piece)
    // Two ranks' operands meet in a reduction, so one of them is foreign.
    else if (step.action === 'reduce' || (step.action === 'copy' && isForeign(step.from)))
      foreign[step.to.area].push(step.to)
  }
  return false
}

export function explain(choice: Choice, call: Call, size: number): Explanation {
  const { component, algorithm, fanout = 0, segmentSize = 0, direct = false, reason } = choice
  const scheduleOn = direct ? undefined : schedulesOf(choice, call, size)
  const relaying = scheduleOn ? range(size).filter((rank) => relays(scheduleOn(rank))) : []
  return { component, algorithm, fanout, segmentSize, direct, relays: relaying, reason }
}
