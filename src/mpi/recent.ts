// Programs make the same few calls on the same buffers again and again, and the checks of a short call cost as much as
// its messages. So a call that has passed them may be remembered, bound to its buffers.
import { bufferOf, type TypedArray } from '../datatype/element.ts'
import type { Region } from '../datatype/region.ts'
import { current } from '../errors.ts'
import { allIntact, type Work } from './request.ts'

const REMEMBERED = 8
/** Only one new call in this many is noted, so that a program that never repeats itself pays little. */
const MISSES_PER_NOTE = 13
/** What is remembered stays alive, so larger memory is not. */
const MAX_BUFFER_BYTES = 64 * 1024
const MAX_ARRAYS = 16

function isSmallAndFixed(array: TypedArray): boolean {
  const buffer: Partial<Pick<SharedArrayBuffer, 'growable'>> & ArrayBuffer = bufferOf(array)
  return buffer.byteLength <= MAX_BUFFER_BYTES && !buffer.resizable && !buffer.growable
}

/** Whether it would hold little memory, and its size can change only by being transferred away. */
export function isMemorable({ array, layout }: Region): boolean {
  if (layout !== undefined) return layout.arrays.length <= MAX_ARRAYS && layout.arrays.every(isSmallAndFixed)
  return array === undefined || isSmallAndFixed(array)
}

export class Recent<T> {
  /** Newest first. */
  readonly calls: T[] = []
  #misses = 0

  /** Counts a call that was not among them, and says whether to note it. */
  missed(): boolean {
    this.#misses = (this.#misses + 1) % MISSES_PER_NOTE
    return this.#misses === 0
  }

  note(call: T): void {
    if (this.calls.unshift(call) > REMEMBERED) this.calls.pop()
  }
}

interface Noted<T> {
  readonly call: string
  readonly buffer: unknown
  readonly partner: unknown
  readonly peer: number
  readonly tag: number
  readonly regions: readonly Region[]
  readonly work: T
}

/** The work of requests, by the current call and its arguments. `partner` is a context, or a second buffer. */
export class RecentWork<T extends Work<unknown>> extends Recent<Noted<T>> {
  find(buffer: unknown, partner: unknown, peer: number, tag: number): T | undefined {
    const { calls } = this
    for (let i = 0; i < calls.length; i++) {
      const known = calls[i]
      if (known.buffer !== buffer || known.tag !== tag || known.peer !== peer || known.partner !== partner) continue
      if (known.call === current.call && allIntact(known.regions)) return known.work
    }
    return undefined
  }

  /** Takes the work of a call that `find` missed, and gives it back. */
  offer<W extends T>(work: W, buffer: unknown, partner: unknown, peer: number, tag: number): W {
    const { call, regions } = work
    if (this.missed() && regions.every(isMemorable)) this.note({ call, buffer, partner, peer, tag, regions, work })
    return work
  }
}
