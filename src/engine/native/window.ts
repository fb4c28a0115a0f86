import { Region } from '../../datatype/region.ts'
import { callError } from '../../errors.ts'
import { NO_OP, REPLACE, SUM } from '../../op/op.ts'
import type { Reducer } from '../../op/reducer.ts'
import type { Operation } from '../engine.ts'
import { COMPLETED } from '../operation.ts'
import type { Access, Window } from '../window.ts'
import { ELEMENT_TYPES, handleOf, numberType } from './datatypes.ts'
import { bind, check, created, IS_MPICH_4_0, library, MPI, type MpiFunction, OUT, type Pointer } from './libmpi.ts'
import { NativeOperation } from './operation.ts'
import { finish } from './progress.ts'
import { predefinedReduction, type Reduction } from './reduction.ts'
import { emulateAccumulate, piecesOf } from './window-emulation.ts'
import { HeldBuffer, WindowSync } from './window-sync.ts'

/** A call, and its form with a request. */
function forms(name: string, parameters: string): [MpiFunction, MpiFunction] {
  return [bind(name, parameters), bind(`R${name.toLowerCase()}`, `${parameters} p`)]
}

const PUT = forms('Put', 'pih iaih h')
const GET = forms('Get', 'pih iaih h')
const ACCUMULATE = forms('Accumulate', 'pih iaih hh')
const GET_ACCUMULATE = forms('Get_accumulate', 'pih pih iaih hh')
const fetchAndOp = bind('Fetch_and_op', 'pph ia hh')
const compareAndSwap = bind('Compare_and_swap', 'ppph ia h')

/** By log2 of their bytes. MPI swaps only integers. */
const BITS = [MPI.UINT8_T, MPI.UINT16_T, MPI.UINT32_T, MPI.UINT64_T]

const IS_OPEN_MPI_4 = library.version.startsWith('Open MPI 4')

const IGNORED = Region.allocate(8)

/** Open MPI gives single integers to the network's atomics, which get logical, bitwise and unsigned operations wrong. */
function isWrongAlone({ op, type }: Reducer): boolean {
  return library.flavour === 'openmpi' && /^u?int/.test(type.name) && op !== SUM && op !== REPLACE && op !== NO_OP
}

/** The library's operation and basic type for an accumulate, if it has ones that give the right result. */
function accumulation(reducer: Reducer, data: Region, { type }: Access): Reduction | undefined {
  const item = data.layout?.item
  if (data.bytes === reducer.itemBytes && isWrongAlone(reducer)) return undefined
  if (reducer.op !== REPLACE && reducer.op !== NO_OP) return predefinedReduction(reducer)
  if (item?.arithmetic === 'none' || type?.sequence.arithmetic === 'none') return undefined
  const op = reducer.op === REPLACE ? MPI.REPLACE : MPI.NO_OP
  const complex = item?.arithmetic === 'complex'
  return { op, type: numberType(data.kind, complex), bytes: (complex ? 2 : 1) << data.shift }
}

export class NativeWindow extends WindowSync implements Window {
  put(data: Region, access: Access): Operation {
    return this.#move(PUT, new HeldBuffer(data, false).open(data).fill(data), access)
  }

  get(data: Region, access: Access): Operation {
    return this.#move(GET, new HeldBuffer(data, true).open(data), access)
  }

  #move(calls: MpiFunction[], origin: HeldBuffer, access: Access): Operation {
    const { bytes, kind, shift } = origin.data
    const place = this.#place(access, origin, bytes, { type: ELEMENT_TYPES[kind], bytes: 1 << shift })
    return this.#issue(calls, access, [origin], [origin.pointer, origin.count, origin.type, ...place])
  }

  accumulate(data: Region, result: Region | undefined, access: Access, reducer: Reducer): Operation {
    const reduction = accumulation(reducer, data, access)
    if (reduction === undefined) {
      emulateAccumulate(this, data, result, access, reducer)
      return COMPLETED
    }
    // Its Get_accumulate fetches garbage from a target with gaps.
    if (IS_OPEN_MPI_4 && result !== undefined && access.type !== undefined && reducer.op !== NO_OP) {
      for (const [at, element] of piecesOf(this, data, access, reduction.bytes)) {
        const [given, fetched] = [data, result].map((whole) => new Region().slice(whole, at, reduction.bytes))
        finish(this.accumulate(given, fetched, element, reducer))
      }
      return COMPLETED
    }
    const buffers = [new HeldBuffer(data, false), ...(result === undefined ? [] : [new HeldBuffer(result, true)])]
    const sides = buffers.flatMap((buffer) => {
      buffer.locate(buffer.data)
      return [buffer.pointer, ...buffer.repeat(data.bytes / reduction.bytes, reduction.type, reduction.bytes)]
    })
    buffers[0].fill(data)
    const place = this.#place(access, buffers[0], data.bytes, reduction)
    return this.#issue(result === undefined ? ACCUMULATE : GET_ACCUMULATE, access, buffers, [
      ...sides,
      ...place,
      reduction.op,
    ])
  }

  fetchAndOp(data: Region, result: Region, access: Access, reducer: Reducer): void {
    const reduction = accumulation(reducer, data, access)
    if (reduction === undefined || access.lock === undefined) {
      finish(this.accumulate(data, result, { ...access, requested: true }, reducer))
      return
    }
    const { target } = access
    const offset = this.displacement(access)
    check(fetchAndOp(data.address, result.address, reduction.type, target, offset, reduction.op, this.handle))
    this.flush(target, true)
  }

  compareAndSwap(expected: Region, replacement: Region, result: Region, access: Access): void {
    const { target } = access
    const offset = this.displacement(access)
    const type = BITS[result.shift]
    if (IS_OPEN_MPI_4 && type === MPI.UINT64_T && target === this.createdBy) {
      throw callError(
        'ERR_UNSUPPORTED_OPERATION',
        `would crash ${library.version}, which cannot swap 64 bits in a rank's own part of a window from createWindow. Use allocateWindow.`,
      )
    }
    check(compareAndSwap(replacement.address, expected.address, result.address, type, target, offset, this.handle))
    if (access.lock !== undefined) this.flush(target, true)
    else {
      // Only a lock allows a flush. Accumulates keep their order, so this one is done once a later one is.
      const later = [0, 0, type, IGNORED.address, 1, type, target, offset, 1, type, MPI.NO_OP]
      finish(this.#issue(GET_ACCUMULATE, { ...access, requested: true }, [], later))
    }
  }

  /** The target's rank, displacement, count and datatype. Without a layout, the data lies there as `element`s. */
  #place(access: Access, owner: HeldBuffer, bytes: number, element: Omit<Reduction, 'op'>): Pointer[] {
    const { target, type, count } = access
    const items = type
      ? owner.repeat(count, handleOf(type), type.extent)
      : owner.repeat(bytes / element.bytes, element.type, element.bytes)
    return [target, this.displacement(access), ...items]
  }

  #issue([plain, requested]: MpiFunction[], access: Access, buffers: HeldBuffer[], args: Pointer[]): Operation {
    for (const buffer of buffers) this.hold(access.target, buffer)
    const unreliable = IS_MPICH_4_0 && access.lock && (access.type || buffers.some(({ data }) => data.plan))
    if (access.requested && !unreliable) {
      return new NativeOperation('other', created(requested(...args, this.handle, OUT)), (code) => {
        check(code)
        for (const buffer of buffers) buffer.release()
      })
    }
    check(plain(...args, this.handle))
    // MPICH 4.0 completes a request before it has moved data that has a layout.
    if (access.requested) this.flush(access.target, true)
    return COMPLETED
  }
}
