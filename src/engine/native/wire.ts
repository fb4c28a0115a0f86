import { BYTES, type Kind } from '../../datatype/element.ts'
import { copy, Region } from '../../datatype/region.ts'
import { bind, byReference, check, created, type Handle, handleArray, MPI, OUT, type Pointer } from './libmpi.ts'

/** The largest count that every library takes. */
export const MAX_COUNT = 2 ** 31 - 1

/** The datatype of each kind of element. */
export const ELEMENT_TYPES: readonly Handle[] = [
  MPI.BYTE,
  MPI.INT8_T,
  MPI.UINT16_T,
  MPI.INT16_T,
  MPI.UINT32_T,
  MPI.INT32_T,
  MPI.UINT64_T,
  MPI.INT64_T,
  MPI.FLOAT,
  MPI.DOUBLE,
]

const typeContiguous = bind('Type_contiguous', 'ihp')
const typeStruct = bind('Type_create_struct', 'ippp p')
const typeCommit = bind('Type_commit', 'p')
const typeFree = bind('Type_free', 'p')

export function committed(type: Handle): Handle {
  return created(typeCommit(byReference(type)))
}

/** Calls that are using the type still complete. */
export function freeType(type: Handle): void {
  check(typeFree(byReference(type)))
}

/** A new datatype of `count` elements end to end, however many that is, from `offset` bytes into a buffer. */
export function contiguousType(count: number, element: Handle, elementBytes: number, offset = 0): Handle {
  if (count <= MAX_COUNT && offset === 0) return committed(created(typeContiguous(count, element, OUT)))
  const chunkCount = 2 ** 27
  const chunk = created(typeContiguous(chunkCount, element, OUT))
  const rest = count % chunkCount
  const lengths = Int32Array.of((count - rest) / chunkCount, rest)
  const offsets = BigInt64Array.from([offset, offset + (count - rest) * elementBytes], BigInt)
  const whole = created(typeStruct(2, lengths, offsets, handleArray([chunk, element]), OUT))
  freeType(chunk)
  return committed(whole)
}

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
