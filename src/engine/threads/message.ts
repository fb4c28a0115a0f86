import { BYTES } from '../../datatype/element.ts'
import { copy, Region } from '../../datatype/region.ts'
import { unboxed } from '../../numbers.ts'
import type { Parcel } from '../engine.ts'
import { CANCELLED, leavePosted, RELEASED, setState, sourceOf, TAKEN } from './cells.ts'
import { Header } from './job-memory.ts'
import { attachedBytes, LONG_PAYLOAD_BYTES, NONE, payloadOf, readAttachment } from './ring.ts'
import { doubles, shared, words } from './seat.ts'
import { drainStage, isStaged } from './staging.ts'

/** Short messages are kept end to end in slabs, since an array for each would cost more than its copy. */
const SLAB_BYTES = 16 * 1024
let slab = new Region()
let slabUsed = 0
/** How many messages in the newest slab are still to be received. */
let slabHolds = 0

/** A message that has arrived: in its ring, or kept until a receive asks for it. */
export class Message implements Parcel {
  /** The sender's world rank. */
  from = 0
  context = 0
  source = 0
  tag = 0
  signature = 0
  fingerprint = 0
  total = 0
  bytes = 0
  /** `NONE` unless the data is still with the sender. */
  cell: number = NONE
  /** The byte at which a short message's data is: of job memory, or once it is kept, of its slab. */
  #payloadAt = 0
  #slab: Region | undefined = undefined
  #attachedBytes = 0
  #attachment: Int32Array | undefined = undefined

  decode(header: number, from: number): this {
    const length = words[header + Header.LENGTH]
    this.from = from
    this.context = words[header + Header.CONTEXT]
    this.source = words[header + Header.SOURCE] & 0xffff
    this.tag = words[header + Header.TAG]
    this.signature = words[header + Header.SIGNATURE]
    this.fingerprint = words[header + Header.FINGERPRINT]
    this.total = words[header + Header.TOTAL]
    const attached = attachedBytes(header)
    this.#attachedBytes = attached
    this.#payloadAt = payloadOf(header, attached + (length < 0 ? LONG_PAYLOAD_BYTES : length)) + attached
    this.cell = length < 0 ? -length : NONE
    this.bytes = length < 0 ? unboxed(doubles[this.#payloadAt >> 3]) : length
    return this
  }

  /** Copies a short message's data out of the ring. */
  keep(): this {
    if (this.#attachedBytes > 0) this.#attachment = this.readAttachment(new Int32Array(this.#attachedBytes >> 2))
    if (this.cell === NONE && this.bytes > 0) {
      if (slabUsed + this.bytes > slab.bytes) {
        slab = Region.allocate(Math.max(SLAB_BYTES, this.bytes))
        slabUsed = slabHolds = 0
      }
      copy(slab, slabUsed, shared[BYTES], this.#payloadAt, this.bytes)
      this.#slab = slab
      this.#payloadAt = slabUsed
      slabUsed += this.bytes
      slabHolds++
    }
    return this
  }

  /** Stops its sender from cancelling it. False if that is too late, and then the message is gone. */
  take(): boolean {
    if (this.cell === NONE || leavePosted(this.cell, TAKEN) !== CANCELLED) return true
    this.release()
    return false
  }

  read(into: Region, offset: number, bytes: number = into.bytes): void {
    if (this.cell !== NONE) {
      const source = sourceOf(this.cell, this.bytes)
      if (isStaged(this.cell)) drainStage(this.cell, into, source, offset, bytes)
      else copy(into, 0, source, offset, bytes)
    } else copy(into, 0, this.#slab ?? shared[into.kind], this.#payloadAt + offset, bytes)
  }

  readAttachment(into: Int32Array): Int32Array {
    if (this.#attachment === undefined) return readAttachment(into, this.#payloadAt - this.#attachedBytes)
    for (let i = 0; i < into.length; i++) into[i] = this.#attachment[i]
    return into
  }

  /** Lets its sender go on, or its memory be reused. */
  release(): void {
    if (this.cell !== NONE) setState(this.cell, RELEASED, this.from)
    else if (this.#slab === slab && --slabHolds === 0) slabUsed = 0
  }
}
