import { ELEMENTS, type Kind } from '../datatype/element.ts'
import { Region } from '../datatype/region.ts'

/** Working memory that is lent out and returned, since fresh pages cost more than the copies into them. */
export class Scratch {
  static #spare: Scratch | undefined
  /** Kept only briefly. A `WeakRef` would pin every one that it was ever given until the event loop turned. */
  static #large: Scratch | undefined
  static #expiry: NodeJS.Timeout | undefined
  static readonly #KEPT_MS = 1000
  static readonly #KEPT_BYTES = 2 ** 20

  readonly #memory: ArrayBufferLike
  readonly #bytes: number
  readonly #regions: Region[] = []

  constructor(bytes: number) {
    this.#bytes = Math.ceil(bytes / 64) * 64
    this.#memory = Buffer.allocUnsafeSlow(this.#bytes).buffer
  }

  static borrow(bytes: number): Scratch {
    const large = bytes > Scratch.#KEPT_BYTES
    const kept = large ? Scratch.#large : Scratch.#spare
    if (large) Scratch.#large = undefined
    else Scratch.#spare = undefined
    if (kept !== undefined && kept.#bytes >= bytes) return kept
    return new Scratch(Math.max(bytes, 2 * (kept === undefined ? 1 : Math.min(kept.#bytes, Scratch.#KEPT_BYTES / 2))))
  }

  giveBack(): void {
    if (this.#bytes <= Scratch.#KEPT_BYTES) Scratch.#spare = this
    else {
      Scratch.#large = this
      Scratch.#expiry ??= setTimeout(() => {
        Scratch.#large = Scratch.#expiry = undefined
      }, Scratch.#KEPT_MS).unref()
    }
  }

  as(kind: Kind): Region {
    this.#regions[kind] ??= new Region().bind(new ELEMENTS[kind].Type(this.#memory))
    return this.#regions[kind]
  }
}
