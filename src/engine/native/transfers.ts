import { Region } from '../../datatype/region.ts'
import type { Receipt } from '../engine.ts'
import { truncated, valueAsBuffer } from '../faults.ts'
import { isMarked } from '../mark.ts'
import { bind, errorCodeOf, libraryError, type MpiFunction } from './libmpi.ts'
import { NativeOperation } from './operation.ts'
import { type MutableReceipt, readStatus } from './status.ts'
import { Wire } from './wire.ts'

export const irecv: MpiFunction = bind('Irecv', 'pih iih p')

/**
 * Ends a receive into `data`: fills in the receipt, and throws if the message did not suit the buffer. A program's
 * own receive refuses a value, whose bytes our collectives may carry.
 */
export function endReceive(code: number, wire: Wire, data: Region, receipt: MutableReceipt, own: boolean): Receipt {
  const { bytes } = readStatus(receipt)
  wire.drain(data, code === 0 ? bytes : 0).close()
  if (own && data.intact && isMarked(data, code === 0 ? bytes : data.bytes)) throw valueAsBuffer(receipt)
  if (code !== 0) throw errorCodeOf(code) === 'ERR_TRUNCATE' ? truncated(receipt, data) : libraryError(code)
  return receipt
}

export class Send extends NativeOperation {
  readonly wire: Wire
  readonly #data: Region

  constructor(data: Region) {
    super()
    // The caller may rebind its region, and the arrays must outlive the send.
    this.#data = new Region().slice(data, 0, data.bytes)
    this.wire = new Wire().open(this.#data, true).fill(this.#data)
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

  constructor(data: Region, own: boolean) {
    super()
    this.#data = data
    this.#own = own
    this.wire = new Wire().open(data, true)
  }

  protected override complete(code: number): void {
    if (this.cancelled) this.wire.close()
    else endReceive(code, this.wire, this.#data, this, this.#own)
  }
}
