import { BYTES, type Kind } from '../../datatype/element.ts'
import type { Layout } from '../../datatype/layout.ts'
import { copy, Region } from '../../datatype/region.ts'
import { contiguousType, ELEMENT_TYPES, freeType, itemsOf, MAX_COUNT } from './datatypes.ts'
import { type Handle, MPI, type Pointer } from './libmpi.ts'

/** A region as the library takes it: an address, a count and a datatype. */
export class Wire {
  pointer: Pointer = 0
  count = 0
  type: Handle = MPI.BYTE
  /** The data's packed copy, where the library cannot reach it in place. */
  #packed: Region | undefined = undefined
  /** Datatypes made for this call alone. */
  #temporary: Handle[] | undefined = undefined

  /**
   * Describes `data`, which the library uses after the call has returned if `held`. The count is that of one block,
   * where a collective divides the data into blocks.
   */
  open(data: Region, held: boolean, blockBytes: number = data.bytes): this {
    if (data.plan !== undefined && this.openItems(data, blockBytes) > 0) return this
    return this.openPacked(data, held, blockBytes)
  }

  /**
   * Describes a layout where it lies, if one datatype can, and its items make up `blockBytes`. Gives the packed size
   * of that datatype, or else 0.
   */
  openItems({ layout, offset }: Region, blockBytes: number): number {
    const items = layout === undefined || layout.bytes === 0 ? undefined : itemsOf(layout)
    if (items === undefined) return 0
    const unit = (layout as Layout).bytes / items.count
    if (offset % unit !== 0 || blockBytes % unit !== 0) return 0
    this.pointer = items.address + (offset / unit) * items.extent
    this.count = blockBytes / unit
    this.type = items.type
    return unit
  }

  /** As `open`, in elements: a layout that is not contiguous is packed. */
  openPacked(data: Region, held: boolean, blockBytes: number): this {
    this.locate(data, held)
    const { shift } = data
    if ((blockBytes & ((1 << shift) - 1)) === 0) this.#measure(blockBytes / (1 << shift), data.kind, 1 << shift)
    else this.#measure(blockBytes, BYTES, 1)
    return this
  }

  /** Sets only the pointer, to packed data. */
  locate(data: Region, held: boolean): void {
    if (data.plan !== undefined) {
      this.#packed = Region.allocate(data.bytes, data.kind)
      this.pointer = this.#packed.address
    } else this.pointer = held || data.offset !== 0 || data.array === undefined ? data.address : data.array
  }

  #measure(count: number, kind: Kind, elementBytes: number): void {
    const element = ELEMENT_TYPES[kind]
    this.count = count <= MAX_COUNT ? count : 1
    this.type = count <= MAX_COUNT ? element : this.own(contiguousType(count, element, elementBytes))
  }

  /** Has `close` free a datatype. */
  own(type: Handle): Handle {
    this.#temporary ??= []
    this.#temporary.push(type)
    return type
  }

  /** Before the library reads the data. */
  fill(data: Region): this {
    if (this.#packed !== undefined) copy(this.#packed, 0, data, 0, data.bytes)
    return this
  }

  /** After the library has written the first `bytes` of the data. */
  drain(data: Region, bytes: number): this {
    if (this.#packed !== undefined && data.intact) copy(data, 0, this.#packed, 0, bytes)
    return this
  }

  close(): void {
    this.pointer = 0
    this.#packed = undefined
    if (this.#temporary !== undefined) {
      this.#temporary.forEach(freeType)
      this.#temporary = undefined
    }
  }
}
