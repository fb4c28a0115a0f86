import { callError, current, describeValue } from '../errors.ts'
import { BYTES, kindOf } from './element.ts'
import type { Layout } from './layout.ts'
import { retainFreedMemory } from './libc.ts'
import { copy, overlap, Region } from './region.ts'
import type { AnyTypedArray } from './view.ts'

/** From this size, glibc maps fresh pages for each array. */
const LARGE_BYTES = 128 * 1024

/** A buffer's data in a new array, in order and without padding: the bytes that a send would carry. */
export function pack(buffer: AnyTypedArray | Layout): Uint8Array {
  current.call = 'pack'
  const data = new Region().bind(buffer)
  if (data.bytes >= LARGE_BYTES) retainFreedMemory()
  // Every byte is about to be written, so none needs clearing.
  const packed = new Uint8Array(Buffer.allocUnsafeSlow(data.bytes).buffer)
  copy(new Region().bind(packed), 0, data, 0, data.bytes)
  return packed
}

/** Fills a buffer from packed bytes, which must be exactly as many as it holds. */
export function unpack(bytes: Uint8Array, buffer: AnyTypedArray | Layout): void {
  current.call = 'unpack'
  if (kindOf(bytes) !== BYTES) {
    throw callError('ERR_BUFFER', `needs a Uint8Array as its first argument, but got ${describeValue(bytes)}.`)
  }
  const packed = new Region().bind(bytes)
  const data = new Region().bindWritable(buffer)
  if (packed.bytes !== data.bytes) {
    throw callError(
      packed.bytes > data.bytes ? 'ERR_TRUNCATE' : 'ERR_COUNT',
      `got ${packed.bytes} bytes for a buffer that holds ${data.bytes}. Use subarray to match them.`,
    )
  }
  if (overlap(packed, data)) packed.bind(new Uint8Array(bytes))
  copy(data, 0, packed, 0, data.bytes)
}
