import { viewsOf } from '../datatype/element.ts'
import { copy, Region } from '../datatype/region.ts'

/** Every encoded value starts with these bytes, which tell it from a buffer where messages have no header of ours. */
export const VALUE_MARK: Uint8Array = Uint8Array.of(0xc1, 0x74, 0x73, 0x9d, 0x6d, 0x70, 0x69, 0xe7)

const [LOW, HIGH] = new Int32Array(VALUE_MARK.buffer)
const start = new Int32Array(new ArrayBuffer(VALUE_MARK.length))
/** `start` in each kind, since a short copy between arrays of one kind needs no call to C. */
const starts = viewsOf(start.buffer).map((view) => new Region().bind(view))

/** Whether a message of `bytes`, now in `data`, is an encoded value. */
export function isMarked(data: Region, bytes: number): boolean {
  if (bytes < VALUE_MARK.length) return false
  copy(starts[data.kind], 0, data, 0, VALUE_MARK.length)
  return start[0] === LOW && start[1] === HIGH
}
