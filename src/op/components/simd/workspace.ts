// WebAssembly reaches only its own memory, so operands pass through it in chunks: two copies in, one out. An operand
// that already lies there, in the memory that `residentScratch` lends, is not copied.
import { readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import {
  byteLengthOf,
  ELEMENTS,
  type Kind,
  partOf,
  setElements,
  specialize,
  type TypedArray,
  viewsOf,
} from '../../../datatype/element.ts'
import { copy, Region } from '../../../datatype/region.ts'
import type { Shortcut } from '../../component.ts'
import type { ItemType } from '../../item-type.ts'
import type { Op } from '../../op.ts'
import type { Operands } from '../../operands.ts'

declare const WebAssembly: {
  Memory: new (limits: { initial: number; maximum: number }) => { buffer: ArrayBuffer }
  Module: new (code: Uint8Array) => object
  Instance: new (module: object, imports: object) => { exports: Record<string, SimdKernel> }
}

/** out = left ∘ right, at offsets in the module's memory. See assembly/kernels.ts. */
export type SimdKernel = (op: number, left: number, right: number, out: number, bytes: number) => void

const CHUNK_BYTES = 64 * 1024
/** Kernels round their size up to this. */
const BLOCK_BYTES = 128
const PAGE_BYTES = 4096
/** A slot has room to shift a chunk within a page, and for a kernel to run past its end. */
const SLOT_BYTES = CHUNK_BYTES + 2 * PAGE_BYTES
const LEFT_SLOT = 0
/** Results overwrite the right operand. */
const RIGHT_SLOT = SLOT_BYTES
const SCRATCH_SLOT = 2 * SLOT_BYTES
const WASM_PAGES = Math.ceil((SCRATCH_SLOT + CHUNK_BYTES + BLOCK_BYTES) / 65536)

class Workspace {
  readonly kernels: Record<string, SimdKernel>
  /** The scratch slot, by kind. */
  readonly scratch: readonly Region[]
  readonly #memory: Region
  readonly #views: readonly TypedArray[]
  readonly #results: TypedArray[]

  constructor() {
    const memory = new WebAssembly.Memory({ initial: WASM_PAGES, maximum: WASM_PAGES })
    const code = readFileSync(createRequire(import.meta.url).resolve('#simd'))
    this.kernels = new WebAssembly.Instance(new WebAssembly.Module(code), { env: { memory } }).exports
    this.#views = viewsOf(memory.buffer)
    this.#results = [...this.#views]
    this.#memory = new Region().bind(this.#views[0])
    this.scratch = this.#views.map((view) => new Region().slice(new Region().bind(view), SCRATCH_SLOT, CHUNK_BYTES))
  }

  reduce(kernel: SimdKernel, op: number, kind: Kind, operands: Operands): void {
    const { left, leftOffset, right, rightOffset, out, outOffset, bytes } = operands
    const wholeOut = isWholeArray(out, kind, bytes)
    const residentOut = out.array === this.#views[kind] && bytes % BLOCK_BYTES === 0
    const leftSlot = LEFT_SLOT + (isWholeArray(left, kind, bytes) ? 0 : shiftFor(left, leftOffset))
    const rightSlot =
      RIGHT_SLOT + (wholeOut ? 0 : residentOut ? shiftFor(right, rightOffset) : shiftFor(out, outOffset))
    for (let done = 0; done < bytes; done += CHUNK_BYTES) {
      const size = Math.min(CHUNK_BYTES, bytes - done)
      const leftAt = this.#bringIn(leftSlot, kind, left, leftOffset + done, size)
      const rightAt = this.#bringIn(rightSlot, kind, right, rightOffset + done, size)
      kernel(op, leftAt, rightAt, residentOut ? out.offset + outOffset : rightSlot, size)
      if (wholeOut) setElements(kind, out.array as TypedArray, 0, this.#result(kind, size))
      else if (!residentOut) copy(out, outOffset + done, this.#memory, rightSlot, size)
    }
  }

  /** Compiled for one pair, so that V8 sees one type of array and calls the kernel directly. */
  shortcut(op: Op, { name, kind }: ItemType): Shortcut {
    const { shift } = ELEMENTS[kind]
    const source = `(memory, kernel, resultOf, partOf) => {
      let result = resultOf(0)
      return (left, l, right, r, out, o, length) => {
        if (length > ${CHUNK_BYTES >> shift}) return false
        memory.set(left.length === length ? left : partOf(${kind}, left, l, length), ${LEFT_SLOT >> shift})
        memory.set(right.length === length ? right : partOf(${kind}, right, r, length), ${RIGHT_SLOT >> shift})
        kernel(${op.id}, ${LEFT_SLOT}, ${RIGHT_SLOT}, ${RIGHT_SLOT}, length << ${shift})
        if (result.length !== length) result = resultOf(length << ${shift})
        out.set(result, o)
        return true
      }
    }`
    const make = specialize<(...parts: unknown[]) => Shortcut>(`${op.name} ${name}`, source)
    return make(this.#views[kind], this.kernels[name], (bytes: number) => this.#result(kind, bytes), partOf)
  }

  /** Gives the place of a chunk in this memory, having copied it to `slot` if it lay elsewhere. */
  #bringIn(slot: number, kind: Kind, from: Region, offset: number, bytes: number): number {
    const view = this.#views[kind]
    if (from.array === view) return from.offset + offset
    if (isWholeArray(from, kind, bytes)) setElements(kind, view, slot >> from.shift, from.array as TypedArray)
    else copy(this.#memory, slot, from, offset, bytes)
    return slot
  }

  /** The first `bytes` of the right slot. Programs repeat their sizes, so the last view of each kind is kept. */
  #result(kind: Kind, bytes: number): TypedArray {
    const { shift } = ELEMENTS[kind]
    if (byteLengthOf(this.#results[kind]) !== bytes) {
      this.#results[kind] = this.#views[kind].subarray(RIGHT_SLOT >> shift, (RIGHT_SLOT + bytes) >> shift)
    }
    return this.#results[kind]
  }
}

/** Such an operand moves in one `set`, which costs a fraction of a call to C, and needs no address. */
function isWholeArray({ array, kind: held }: Region, kind: Kind, bytes: number): boolean {
  return bytes <= CHUNK_BYTES && array !== undefined && held === kind && byteLengthOf(array) === bytes
}

/** Half a page from the operand: some x86 processors copy 20 times slower to just past the source's place in a page. */
function shiftFor(region: Region, offset: number): number {
  return region.plan === undefined ? (region.address + offset + PAGE_BYTES / 2) & (PAGE_BYTES - 16) : 0
}

let workspace: Workspace | null | undefined

/** Null where the process cannot have one: under `--jitless`, or a `ulimit -v` below what V8 reserves for it. */
export function openWorkspace(): Workspace | null {
  if (workspace !== undefined) return workspace
  try {
    workspace = new Workspace()
  } catch (error) {
    if (typeof WebAssembly !== 'undefined' && !(error instanceof RangeError)) throw error
    workspace = null
  }
  return workspace
}

/**
 * Memory for partial results that the kernels work on where it lies, if they are loaded and it is large enough.
 * There is only one, so the borrower must neither wait nor let another borrow it meanwhile.
 */
export function residentScratch(bytes: number, kind: Kind): Region | undefined {
  return bytes <= CHUNK_BYTES ? workspace?.scratch[kind] : undefined
}
