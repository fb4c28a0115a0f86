// Most accesses are short and right, between plain arrays of one type. Where this rank can load and store the target's
// part itself, they take a quarter of the time here that they would on the general path, to which all others are left.
import { copyElements, kindOf, lengthOf, SHIFTS, setElements, type TypedArray } from '../datatype/element.ts'
import type { Window } from '../engine/window.ts'
import { isIndex } from './checks.ts'
import type { Epochs } from './epochs.ts'

/** Up to this many elements a loop beats `set`, which past this many bytes can be far slower than `copy`. */
const LOOP_ELEMENTS = 8
const MAX_BYTES = 2048

export class DirectAccess {
  readonly #memory: Window
  readonly #epochs: Epochs
  /** What was last read with `set`, and where: making such a view takes twice as long as copying it. */
  #read: TypedArray | undefined = undefined
  #readTarget = -1
  #readOffset = 0

  constructor(memory: Window, epochs: Epochs) {
    this.#memory = memory
    this.#epochs = epochs
  }

  /** Makes a `put` or a `get`, or else declines, having done nothing. */
  move(writing: boolean, buffer: unknown, target: number, offset: number): boolean {
    const parts = this.#memory.direct
    if (parts === undefined || !isIndex(target, parts.length)) return false
    const { array: there, kind, length } = parts[target]
    if (kindOf(buffer) !== kind) return false
    const own = buffer as TypedArray
    const count = lengthOf(own)
    if (count === 0 || count > MAX_BYTES >> SHIFTS[kind] || !isIndex(offset, length - count + 1)) return false
    this.#epochs.access(target)
    if (writing) {
      if (count > LOOP_ELEMENTS || !copyElements(kind, there, offset, own, 0, count))
        setElements(kind, there, offset, own)
    } else if (count > LOOP_ELEMENTS || !copyElements(kind, own, 0, there, offset, count)) {
      setElements(kind, own, 0, this.#viewOf(there, target, offset, count))
    }
    return true
  }

  #viewOf(there: TypedArray, target: number, offset: number, count: number): TypedArray {
    const read = this.#read
    if (read !== undefined && target === this.#readTarget && offset === this.#readOffset && lengthOf(read) === count)
      return read
    this.#readTarget = target
    this.#readOffset = offset
    this.#read = there.subarray(offset, offset + count)
    return this.#read
  }
}
