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

/** What an algorithm writes its steps into. */
export class ScheduleBuilder {
  readonly #rounds: Step[][] = [[]]
  #scratchBytes = 0

  send(piece: Piece, peer: number): void {
    this.#add({ action: 'send', piece, peer })
  }

  receive(piece: Piece, peer: number): void {
    this.#add({ action: 'receive', piece, peer })
  }

  /** Copying a piece onto itself, as in-place calls do, is no step. */
  copy(from: Piece, to: Piece): void {
    if (from.bytes > 0 && (from.area !== to.area || from.offset !== to.offset)) this.#add({ action: 'copy', from, to })
  }

  /** to = left ∘ right, `left` being from the lower ranks. `to` may be either operand. */
  reduce(left: Piece, right: Piece, to: Piece): void {
    if (to.bytes > 0) this.#add({ action: 'reduce', left, right, to })
  }

  /** Later steps start once all earlier ones are complete. A schedule ends with an implied wait. */
  wait(): void {
    if (this.#rounds[this.#rounds.length - 1].length > 0) this.#rounds.push([])
  }

  /** Fresh memory, aligned for any element. */
  scratch(bytes: number): Piece {
    const offset = this.#scratchBytes
    this.#scratchBytes += Math.ceil(bytes / 64) * 64
    return { area: 'scratch', offset, bytes }
  }

  finish(): Schedule {
    return { rounds: this.#rounds.filter((round) => round.length > 0), scratchBytes: this.#scratchBytes }
  }

  #add(step: Step): void {
    this.#rounds[this.#rounds.length - 1].push(step)
  }
}
