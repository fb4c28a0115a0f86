import koffi from 'koffi'
import { ELEMENTS, type Kind, kindOf, type TypedArray, widthOf } from '../../datatype/element.ts'
import { addressOf } from '../../datatype/libc.ts'
import { callError } from '../../errors.ts'
import type { Access, Contribution, Part } from '../window.ts'
import type { NativeContext } from './context.ts'
import {
  bind,
  byReference,
  check,
  type Handle,
  IS_MPICH_4_0,
  library,
  MPI,
  OUT,
  OUT_INT,
  outHandle,
  outInt,
} from './libmpi.ts'

const winCreate = bind('Win_create', 'pai hh p')
const winAllocate = bind('Win_allocate', 'ai hh pp')
const winAllocateShared = bind('Win_allocate_shared', 'ai hh pp')
const winSharedQuery = bind('Win_shared_query', 'hi ppp')
const winSetErrorHandler = bind('Win_set_errhandler', 'hh')
const winFree = bind('Win_free', 'p')
const allgather = bind('Allgather', 'pih pih h')

/** MPICH 4.0 on UCX rounds the start of each part down to a multiple of this, and so accesses the wrong elements. */
const ALIGNMENT = 16

/** How many bytes before `array` its window starts. Only a closed job can tell the other ranks. */
function leadOf(array: TypedArray, closed: boolean): number {
  const lead = array.length === 0 ? 0 : addressOf(array) % ALIGNMENT
  if (closed || lead === 0) return lead
  if (!IS_MPICH_4_0) return 0
  throw callError(
    'ERR_BUFFER',
    `needs an array that starts at a multiple of ${ALIGNMENT} bytes under ${library.version}. Pass a whole array.`,
  )
}

/** Empties every array on a buffer. A byte stream takes over what it is given, even where a transfer is refused. */
function detach(buffer: ArrayBuffer): void {
  new ReadableStream({ type: 'bytes', start: (controller) => controller.enqueue(new Uint8Array(buffer)) })
}

/** `lead` counts the elements between the start of the library's window and that of the array. */
type PlacedPart = Part & { readonly lead: number }

const [queriedBytes, queriedBase] = [new BigUint64Array(1), new BigUint64Array(1)]

/** A window of the library's, and the arrays on it. */
export class WindowMemory {
  readonly handle: Handle
  readonly array: TypedArray
  readonly parts: (PlacedPart | undefined)[]
  /** This rank, if its part is the program's own array. */
  protected readonly createdBy: number | undefined
  /** Arrays on the library's memory, by rank. */
  readonly #lent = new Map<number, TypedArray>()

  constructor({ handle: comm, rank, members, engine }: NativeContext, own: Contribution) {
    const { kind, bytes, array, shared } = own
    const width = widthOf(kind)
    const base = new BigUint64Array(1)
    const lead = array === undefined ? 0 : leadOf(array, engine.closed)
    const padded = Math.ceil(bytes / ALIGNMENT) * ALIGNMENT
    if (array !== undefined) check(winCreate(addressOf(array) - lead, lead + bytes, width, MPI.INFO_NULL, comm, OUT))
    else if (shared) check(winAllocateShared(bytes, width, MPI.INFO_NULL, comm, base, OUT))
    else check(winAllocate(padded, width, MPI.INFO_NULL, comm, base, OUT))
    this.handle = outHandle()
    this.createdBy = array && rank
    check(winSetErrorHandler(this.handle, MPI.ERRORS_RETURN))
    this.array = array ?? this.#lend(rank, kind, base[0], bytes)
    // Ranks in other languages would not join the exchange, and without it one might write before this one has cleared.
    if (!engine.closed) {
      this.parts = members.map((_, each) => (each === rank ? { kind, bytes, lead: 0 } : this.#guessPart(each, own)))
      return
    }
    if (array === undefined) new Uint8Array(this.array.buffer).fill(0)
    const table = new Float64Array(3 * members.length)
    check(allgather(Float64Array.of(kind, bytes, lead / width), 3, MPI.DOUBLE, table, 3, MPI.DOUBLE, comm))
    this.parts = members.map((_, i) => ({ kind: table[3 * i] | 0, bytes: table[3 * i + 1], lead: table[3 * i + 2] }))
  }

  protected displacement({ target, offset }: Access): number {
    return offset + (this.parts[target]?.lead ?? 0)
  }

  arrayOf(rank: number): TypedArray {
    const known = this.#lent.get(rank)
    if (known !== undefined) return known
    check(winSharedQuery(this.handle, rank, queriedBytes, OUT_INT, queriedBase))
    const { kind, bytes } = this.parts[rank] ?? { kind: kindOf(this.array), bytes: Number(queriedBytes[0]) }
    return this.#lend(rank, kind, queriedBase[0], bytes)
  }

  /** The library tells, without a message, the size of each part that this rank could reach directly. */
  #guessPart(rank: number, own: Contribution): PlacedPart | undefined {
    if (winSharedQuery(this.handle, rank, queriedBytes, OUT_INT, queriedBase) !== 0) return undefined
    const bytes = Number(queriedBytes[0])
    // An empty part has no width to speak of, but 0 also stands for one that is out of reach.
    const known = bytes === 0 ? own.shared : outInt() === widthOf(own.kind)
    return known ? { kind: own.kind, bytes, lead: 0, guessed: true } : undefined
  }

  #lend(rank: number, kind: Kind, address: bigint, bytes: number): TypedArray {
    const buffer = bytes === 0 ? new ArrayBuffer(0) : koffi.view(address, bytes)
    const array = new ELEMENTS[kind].Type(buffer, 0, Math.floor(bytes / widthOf(kind)))
    this.#lent.set(rank, array)
    return array
  }

  /** The program may still have the lent arrays, which must not outlive their memory. */
  free(): void {
    for (const { buffer } of this.#lent.values()) if (buffer.byteLength > 0) detach(buffer as ArrayBuffer)
    check(winFree(byReference(this.handle)))
  }
}
