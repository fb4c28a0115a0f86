// Walking a plan costs more than copying a few hundred bytes, and programs repeat their copies. So a layout keeps the
// loops that a walk ran, to run them again.
import type { Loop } from './loops.ts'
import { type Mapping, mappingAt } from './memory.ts'

/** Keeps a script small. A copy that takes more is walked each time. */
const MAX_STEPS = 64

/** A loop with its arguments, in units of `1 << shift` bytes. */
export class Step {
  constructor(
    readonly loop: Loop,
    readonly shift: number,
    readonly toStart: number,
    readonly toStride: number,
    readonly fromStart: number,
    readonly fromStride: number,
    readonly count: number,
    readonly length: number,
  ) {}

  /** Each side has moved by some bytes. */
  run(toMoved: number, fromMoved: number): void {
    const { loop, shift, toStart, toStride, fromStart, fromStride, count, length } = this
    loop(toStart + (toMoved >> shift), toStride, fromStart + (fromMoved >> shift), fromStride, count, length)
  }
}

/**
 * One copy of `bytes` at `position` in a layout. The other side is at `otherAt` in a plan, or else at that address in
 * a mapping, within which it may move by whole units.
 */
export class Script {
  /** None if the copy must be walked. */
  #steps: Step[] | undefined = []
  /** Whether the other side must stay where it is. */
  readonly #rigid: boolean

  constructor(
    readonly position: number,
    readonly bytes: number,
    readonly other: Float64Array | Mapping,
    readonly otherAt: number,
  ) {
    this.#rigid = ArrayBuffer.isView(other) || mappingAt(otherAt + bytes) !== other
  }

  add(step: Step): void {
    if (this.#steps !== undefined && this.#steps.push(step) > MAX_STEPS) this.#steps = undefined
  }

  /** Whether it stands for this copy too. */
  fits(position: number, bytes: number, other: Float64Array | Mapping, otherAt: number): boolean {
    const moved = otherAt - this.otherAt
    const aligned = this.#rigid ? moved === 0 : (moved & 7) === 0
    return aligned && other === this.other && position === this.position && bytes === this.bytes
  }

  /** Says whether it could. */
  replay(otherAt: number, intoOther: boolean): boolean {
    const steps = this.#steps
    if (steps === undefined) return false
    const moved = (otherAt - this.otherAt) | 0
    for (let i = 0; i < steps.length; i++) steps[i].run(intoOther ? moved : 0, intoOther ? 0 : moved)
    return true
  }
}
