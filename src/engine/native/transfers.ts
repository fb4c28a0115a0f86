import { Region } from '../../datatype/region.ts'
import type { Receipt } from '../engine.ts'
import { truncated, valueAsBuffer } from '../faults.ts'
import { isMarked } from '../mark.ts'
import { bind, errorCodeOf, libraryError, type MpiFunction } from './libmpi.ts'
import { NativeOperation } from './operation.ts'
import { endAfterOverrun } from './overrun.ts'
import { type MutableReceipt, readStatus } from './status.ts'
import { Wire } from './wire.ts'

export const irecv: MpiFunction = bind('Irecv', 'aih iih a')

/**
 * Ends a receive into `data`: fills in the receipt, and throws if the message did not suit the buffer. A program's
 * own receive refuses a value, whose bytes our collectives may carry.
 */
export function endReceive(code: number, wire: Wire, data: Region, receipt: MutableReceipt, own: boolean): Receipt {
  const { bytes } = readStatus(receipt)
  const fits = code === 0 && bytes <= data.bytes
  if (code !== 0 && errorCodeOf(code) !== 'ERR_TRUNCATE') {
    wire.close()
    throw libraryError(code)
  }
  if (!fits && wire.exposed) endAfterOverrun(truncated(receipt, data))
  // What a library leaves in a buffer that was too short is undefined, so it is neither copied nor searched.
  wire.drain(data, fits ? bytes : 0).close()
  if (!fits) throw truncated(receipt, data)
  if (own && isMarked(data, bytes)) throw valueAsBuffer(receipt)
  return receipt
}

export class Send extends NativeOperation {
  override readonly sends = true
  readonly wire: Wire
  readonly #data: Region

  constructor(data: Region) {
    super()
    // The caller may rebind its region, and the arrays must outlive the send.
    this.#data = new Region().slice(data, 0, data.bytes)
    this.wire = new Wire().open(this.#data).fill(this.#data)
  }

  protected override complete(code: number): void {
    this.wire.close()
    super.complete(code)
  }
}

export class Receive extends NativeOperation {
  override readonly receives = true
  readonly wire: Wire
  readonly #data: Region
  readonly #own: boolean

  constructor(data: Region, own: boolean, expected?: number) {
    super()
    this.#data = data
    this.#own = own
    this.wire = new Wire().openToReceive(data, expected)
  }

  protected override complete(code: number): void {
    if (this.cancelled || !this.#data.intact) this.wire.close()
    else endReceive(code, this.wire, this.#data, this, this.#own)
  }
}
