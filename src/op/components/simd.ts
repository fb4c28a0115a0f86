// WebAssembly reaches only its own memory, so operands pass through it in chunks: two copies in, one out.
import { readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { ACCESS, ELEMENTS, type Kind, type TypedArray, viewsOf } from '../../datatype/element.ts'
import { copy, Region } from '../../datatype/region.ts'
import { declareSetting, jobSettings } from '../../mca/settings.ts'
import type { OpComponent } from '../component.ts'
import { type ItemType, isFloat, typeNamed } from '../item-type.ts'
import { MAX, MIN, type Op, PROD } from '../op.ts'
import type { Operands } from '../operands.ts'

declare const WebAssembly: {
  Memory: new (limits: { initial: number; maximum: number }) => { buffer: ArrayBuffer }
  Module: new (code: Uint8Array) => object
  Instance: new (module: object, imports: object) => { exports: Record<string, SimdKernel> }
}

/** right = left ∘ right, at offsets in the module's memory. See assembly/kernels.ts. */
type SimdKernel = (op: number, left: number, right: number, bytes: number) => void

const minBytes = declareSetting('op_simd_min_bytes', {
  type: 'integer',
  default: -1,
  min: -1,
  help: 'The smallest reduction that simd takes; -1 for the size from which it wins, by operation and type',
})

const CHUNK_BYTES = 64 * 1024
const BEYOND_CACHE_BYTES = 8 << 20
const PAGE_BYTES = 4096
/** Each operand's slot has room to shift a chunk within a page, and for the kernels to run past its end. */
const LEFT_SLOT = 0
const RIGHT_SLOT = CHUNK_BYTES + 2 * PAGE_BYTES
const WASM_PAGES = Math.ceil((2 * RIGHT_SLOT) / 65536)

class Workspace {
  readonly kernels: Record<string, SimdKernel>
  readonly #views: readonly TypedArray[]
  readonly #results: TypedArray[]
  readonly #memory: Region

  constructor() {
    const memory = new WebAssembly.Memory({ initial: WASM_PAGES, maximum: WASM_PAGES })
    const code = readFileSync(createRequire(import.meta.url).resolve('#simd'))
    this.kernels = new WebAssembly.Instance(new WebAssembly.Module(code), { env: { memory } }).exports
    this.#views = viewsOf(memory.buffer)
    this.#results = [...this.#views]
    this.#memory = new Region().bind(this.#views[0])
  }

  reduce(kernel: SimdKernel, op: number, kind: Kind, operands: Operands): void {
    const { left, leftOffset, right, rightOffset, out, outOffset, bytes } = operands
    const wholeOut = isWholeArray(out, kind, bytes)
    const wholeLeft = isWholeArray(left, kind, bytes)
    const leftAt = LEFT_SLOT + (wholeLeft ? 0 : shiftFor(left, leftOffset))
    const rightAt = RIGHT_SLOT + (wholeOut ? 0 : shiftFor(out, outOffset))
    const view = this.#views[kind]
    for (let done = 0; done < bytes; done += CHUNK_BYTES) {
      const size = Math.min(CHUNK_BYTES, bytes - done)
      if (wholeLeft) ACCESS[kind].set(view, leftAt >> left.shift, left.array as TypedArray)
      else copy(this.#memory, leftAt, left, leftOffset + done, size)
      if (isWholeArray(right, kind, bytes)) ACCESS[kind].set(view, rightAt >> right.shift, right.array as TypedArray)
      else copy(this.#memory, rightAt, right, rightOffset + done, size)
      kernel(op, leftAt, rightAt, size)
      if (wholeOut) ACCESS[kind].set(out.array as TypedArray, 0, this.#result(kind, size))
      else copy(out, outOffset + done, this.#memory, rightAt, size)
    }
  }

  /** The first `bytes` of the right slot. Programs repeat their sizes, so the last view of each kind is kept. */
  #result(kind: Kind, bytes: number): TypedArray {
    const { shift } = ELEMENTS[kind]
    if (ACCESS[kind].byteLength(this.#results[kind]) !== bytes) {
      this.#results[kind] = this.#views[kind].subarray(RIGHT_SLOT >> shift, (RIGHT_SLOT + bytes) >> shift)
    }
    return this.#results[kind]
  }
}

/** Such an operand moves in one `set`, which costs a fraction of a call to C, and needs no address. */
function isWholeArray({ array, kind: held }: Region, kind: Kind, bytes: number): boolean {
  return bytes <= CHUNK_BYTES && array !== undefined && held === kind && ACCESS[kind].byteLength(array) === bytes
}

/** Half a page from the operand: some x86 processors copy 20 times slower to just past the source's place in a page. */
function shiftFor(region: Region, offset: number): number {
  return region.plan === undefined ? (region.address + offset + PAGE_BYTES / 2) & (PAGE_BYTES - 16) : 0
}

/** Null where the process cannot have one: under `--jitless`, or a `ulimit -v` below what V8 reserves for it. */
let workspace: Workspace | null | undefined

function openWorkspace(): Workspace | null {
  try {
    return new Workspace()
  } catch (error) {
    if (error instanceof RangeError || typeof WebAssembly === 'undefined') return null
    throw error
  }
}

/** The copies are repaid by the elements that share a vector, or by arithmetic that is slow one at a time. */
function breakEvenBytes(op: Op, { form, kind, bytes, fields }: ItemType): number {
  const width = bytes / fields.length
  const slow = form === 'complex' ? op === PROD : isFloat(kind) && (op === MIN || op === MAX)
  return (slow ? 128 : width === 8 ? 512 : 192) * width
}

/** Beyond the cache, memory sets the pace of 64-bit elements, and the base function reads their arrays only once. */
function onePassWins({ form, bytes: width }: ItemType, { left, right, out, bytes }: Operands): boolean {
  return (
    bytes >= BEYOND_CACHE_BYTES &&
    form === 'number' &&
    width === 8 &&
    right === out &&
    left.array !== undefined &&
    out.array !== undefined
  )
}

export const simd: OpComponent = {
  name: 'simd',
  priority: 30,
  offer({ op, type: name }, beneath) {
    const type = typeNamed(name) as ItemType
    if (type.form === 'tuple') return undefined
    const given = jobSettings.get(minBytes)
    let kernel: SimdKernel | undefined
    return {
      minBytes: given >= 0 ? given : breakEvenBytes(op, type),
      reduce(operands) {
        if (given < 0 && onePassWins(type, operands)) return beneath(operands)
        if (workspace === undefined) workspace = openWorkspace()
        if (workspace === null) return beneath(operands)
        kernel ??= workspace.kernels[name]
        workspace.reduce(kernel, op.id, type.kind, operands)
      },
    }
  },
}
