import { MpiError } from '../errors.ts'

/** Where a piece lies: in the call's send buffer, its receive buffer, or memory that the schedule asked for. */
export type Area = 'send' | 'recv' | 'scratch'

/** A stretch of packed bytes. Algorithms never see element types or layouts. */
export interface Piece {
  readonly area: Area
  readonly offset: number
  readonly bytes: number
}

export type Step =
  | { readonly action: 'send' | 'receive'; readonly piece: Piece; readonly peer: number }
  | { readonly action: 'copy'; readonly from: Piece; readonly to: Piece }
  | { readonly action: 'reduce'; readonly left: Piece; readonly right: Piece; readonly to: Piece }

/**
 * One rank's part in a collective. A round's steps start in order: copies and reductions happen at once, sends and
 * receives are only started. The next round starts when all of them are complete. Between two ranks, the nth send
 * meets the nth receive, and both have the same size, even if that is zero.
 */
export interface Schedule {
  readonly rounds: readonly (readonly Step[])[]
  readonly scratchBytes: number
}

/** No bytes, for messages that only synchronize. */
export const NOTHING: Piece = { area: 'scratch', offset: 0, bytes: 0 }

/** Part of a piece: by default, all from `offset` on. */
export function part(piece: Piece, offset: number, bytes: number = piece.bytes - offset): Piece {
  return { area: piece.area, offset: piece.offset + offset, bytes }
}

/** Whether two pieces start at the same byte, as the input and output of an in-place call do. */
export function coincide(a: Piece, b: Piece): boolean {
  return a.area === b.area && a.offset === b.offset
}

/** What an algorithm writes its steps into. */
export class ScheduleBuilder {
  #draft = { rounds: [[]] as Step[][], scratchBytes: 0, spares: [] as Piece[] }
  #add = (step: Step): void => {
    const { rounds } = this.#draft
    rounds[rounds.length - 1].push(step)
  }

  send(piece: Piece, peer: number): void {
    this.#add({ action: 'send', piece, peer })
  }

  receive(piece: Piece, peer: number): void {
    this.#add({ action: 'receive', piece, peer })
  }

  /** Copying a piece onto itself, as in-place calls do, is no step. */
  copy(from: Piece, to: Piece): void {
    if (from.bytes !== to.bytes)
      throw new MpiError('ERR_COUNT', `a schedule copies ${from.bytes} bytes onto ${to.bytes}`)
    if (from.bytes > 0 && !coincide(from, to)) this.#add({ action: 'copy', from, to })
  }

  /** to = left ∘ right, `left` being from the lower ranks. `to` may be either operand. */
  reduce(left: Piece, right: Piece, to: Piece): void {
    if (to.bytes > 0) this.#add({ action: 'reduce', left, right, to })
  }

  /** Later steps start once all earlier ones are complete. A schedule ends with an implied wait. */
  wait(): void {
    const { rounds } = this.#draft
    if (rounds[rounds.length - 1].length > 0) rounds.push([])
  }

  /** Fresh memory, aligned for any element. */
  scratch(bytes: number): Piece {
    const offset = this.#draft.scratchBytes
    this.#draft.scratchBytes += Math.ceil(bytes / 64) * 64
    return { area: 'scratch', offset, bytes }
  }

  /** Memory for a moment: the next call with the same `slot` may give it out again. */
  spare(bytes: number, slot: 0 | 1 = 0): Piece {
    const { spares } = this.#draft
    if (!(spares[slot]?.bytes >= bytes)) spares[slot] = this.scratch(bytes)
    return part(spares[slot], 0, bytes)
  }

  /** A view of this schedule for an algorithm that runs among some of its ranks, and numbers them from 0. */
  among(rankOf: (member: number) => number): ScheduleBuilder {
    return this.#view((step) => this.#add('peer' in step ? { ...step, peer: rankOf(step.peer) } : step))
  }

  /** A view of this schedule that leaves some steps out. */
  without(unwanted: (step: Step) => boolean): ScheduleBuilder {
    return this.#view((step) => unwanted(step) || this.#add(step))
  }

  /** @internal */
  finish(): Schedule {
    const { rounds, scratchBytes } = this.#draft
    return { rounds: rounds.filter((round) => round.length > 0), scratchBytes }
  }

  #view(add: (step: Step) => void): ScheduleBuilder {
    const view = new ScheduleBuilder()
    view.#draft = this.#draft
    view.#add = add
    return view
  }
}
