// Programs make the same few calls on the same buffers again and again, and the checks of a short call cost as much as
// its messages. So a call that has passed them may be remembered, bound to its buffers.
import { bufferOf, type TypedArray } from '../datatype/element.ts'
import type { Region } from '../datatype/region.ts'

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
