// A new short array lives on the JavaScript heap, and moving it to where C can reach it costs as much as ten copies.
// So blocking calls copy such an array to a shelf, unless the program has been seen to use it again and again.
import { type TypedArray, viewsOf } from '../../datatype/element.ts'
import { Region } from '../../datatype/region.ts'

const SHELF_ELEMENTS = 8

/** A little memory, as a region of each kind. */
export type Shelf = readonly Region[]

const newShelf = (): Shelf => viewsOf(new ArrayBuffer(8 * SHELF_ELEMENTS)).map((view) => new Region().bind(view))

/** Blocking calls never nest, so two serve them all. */
export const SEND_SHELF: Shelf = newShelf()
export const RECEIVE_SHELF: Shelf = newShelf()

/** One shelved array in this many is moved and remembered. A prime, so that each of a loop's arrays gets its turn. */
const SHELVED_PER_MOVE = 61
/** Remembering an array keeps its whole buffer alive. */
const REMEMBERED_BUFFER_BYTES = 4096

const moved: unknown[] = [undefined, undefined, undefined, undefined]
let shelved = 0

/** For a region that starts an array. */
export function needsShelf(data: Region): boolean {
  const { array } = data
  if (data.bytes > SHELF_ELEMENTS << data.shift || !data.unlocated) return false
  return array !== moved[0] && array !== moved[1] && array !== moved[2] && array !== moved[3]
}

export function noteShelved(array: TypedArray): void {
  if (++shelved < SHELVED_PER_MOVE) return
  shelved = 0
  if (array.buffer.byteLength <= REMEMBERED_BUFFER_BYTES) moved.copyWithin(1, 0)[0] = array
}
