import { ELEMENTS, kindOf, lengthOf, NOT_AN_ARRAY, type TypedArray } from '../datatype/element.ts'
import { Region } from '../datatype/region.ts'
import type { Context, Operation } from '../engine/engine.ts'
import { COMPLETED } from '../engine/operation.ts'
import type { Access, Window } from '../engine/window.ts'
import { callError, describeValue } from '../errors.ts'
import { NO_OP, type Op } from '../op/op.ts'
import { accumulatorFor } from '../op/reducer.ts'
import type { MpiBuffer } from './buffers.ts'
import { checkApart, checkRank, isIndex } from './checks.ts'
import type { MpiRequest } from './request.ts'
import { type Scalars, scalarsOf } from './scalars.ts'
import { CheckedAccess, type Effect, type TargetLayout } from './window-access.ts'
import { Held } from './window-request.ts'
import { SynchronizedWindow } from './window-sync.ts'

/** A typed array's constructor, such as `Float64Array`. */
export type ArrayType<A extends TypedArray> = { readonly prototype: A; readonly BYTES_PER_ELEMENT: number }

/** Every call rebinds these, except that a request has regions of its own. */
const origin = new Region()
const fetched = new Region()
const access = new CheckedAccess()

/**
 * Arrays that other ranks read and write without their owner's help (MPI 4.1, chapter 12). Offsets count the target's
 * elements. An access is complete only once its epoch ends or is flushed: leave its buffers alone until then.
 */
export class MpiWindow<A extends TypedArray = TypedArray> extends SynchronizedWindow<A> {
  readonly #shared: boolean
  /** Where ranks share memory, an access is done with its buffer when it returns. */
  readonly #holdsBuffers: boolean

  /** @internal */
  constructor(context: Context, memory: Window, shared: boolean) {
    super(context, memory)
    this.#shared = shared
    this.#holdsBuffers = !context.engine.sharesMemory
  }

  /** Any rank's part of a window from `allocateSharedWindow`, to read and write directly. */
  arrayOf(rank: number): A {
    this.enter('arrayOf')
    checkRank(rank, this.size)
    if (this.#shared) return this.memory.arrayOf(rank) as A
    throw callError('ERR_WIN', 'needs a window from allocateSharedWindow. On this one, use get() and put().')
  }

  /** Copies `buffer` into the target's array. */
  put(buffer: MpiBuffer, target: number, offset = 0, layout?: TargetLayout): void {
    this.enter('put')
    if (layout === undefined && this.#moveDirectly('write', buffer, target, offset)) return
    this.#move('write', false, origin.bind(buffer), target, offset, layout)
    origin.release()
  }

  /** Fills `buffer` from the target's array. */
  get(buffer: MpiBuffer, target: number, offset = 0, layout?: TargetLayout): void {
    this.enter('get')
    if (layout === undefined && this.#moveDirectly('read', buffer, target, offset)) return
    this.#move('read', false, origin.bindWritable(buffer), target, offset, layout)
    origin.release()
  }

  /** Combines `buffer` into the target's array with a predefined operation, atomically for each element. */
  accumulate(buffer: MpiBuffer, target: number, offset: number, op: Op, layout?: TargetLayout): void {
    this.enter('accumulate')
    this.#combine(false, origin.bind(buffer), undefined, target, offset, op, layout)
    origin.release()
  }

  /** As `accumulate`, and `result` gets what was there before. With `NO_OP`, `buffer` may be `null`. */
  getAccumulate(
    buffer: MpiBuffer | null,
    result: MpiBuffer,
    target: number,
    offset: number,
    op: Op,
    layout?: TargetLayout,
  ): void {
    this.enter('getAccumulate')
    bindBoth(origin, buffer, fetched, result, op)
    this.#combine(false, origin, fetched, target, offset, op, layout)
    origin.release()
    fetched.release()
  }

  /** A `put` under a lock, whose request completes once `buffer` may be used again. */
  rput(buffer: MpiBuffer, target: number, offset = 0, layout?: TargetLayout): MpiRequest<void> {
    this.enter('rput')
    const held = Held.of(this.context.engine, buffer, false)
    return held.follow(this.#move('write', true, held.regions[0], target, offset, layout))
  }

  /** A `get` under a lock, whose request completes once `buffer` is filled. */
  rget(buffer: MpiBuffer, target: number, offset = 0, layout?: TargetLayout): MpiRequest<void> {
    this.enter('rget')
    const held = Held.of(this.context.engine, buffer, true)
    return held.follow(this.#move('read', true, held.regions[0], target, offset, layout))
  }

  /** An `accumulate` under a lock, whose request completes once `buffer` may be used again. */
  raccumulate(buffer: MpiBuffer, target: number, offset: number, op: Op, layout?: TargetLayout): MpiRequest<void> {
    this.enter('raccumulate')
    const held = Held.of(this.context.engine, buffer, false)
    return held.follow(this.#combine(true, held.regions[0], undefined, target, offset, op, layout))
  }

  /** A `getAccumulate` under a lock, whose request completes once `result` is filled. */
  rgetAccumulate(
    buffer: MpiBuffer | null,
    result: MpiBuffer,
    target: number,
    offset: number,
    op: Op,
    layout?: TargetLayout,
  ): MpiRequest<void> {
    this.enter('rgetAccumulate')
    const [data, old] = [new Region(), new Region()]
    bindBoth(data, buffer, old, result, op)
    const held = new Held(this.context.engine, [data, old])
    return held.follow(this.#combine(true, data, old, target, offset, op, layout))
  }

  /** Combines `value` into one element atomically, and gives the element's old value. */
  fetchAndOp(value: A[number] | number, target: number, offset: number, op: Op): A[number] {
    const { operand, old } = this.#scalars('fetchAndOp', target)
    const data = operand.write(op === NO_OP ? 0 : value)
    const reducer = accumulatorFor(op, data)
    this.memory.fetchAndOp(data, old.region, this.#access(false, data, 'combine', target, offset, undefined), reducer)
    return old.read()
  }

  /** Replaces one element atomically if it has the bits of `expected`, and gives its old value either way. */
  compareAndSwap(
    expected: A[number] | number,
    replacement: A[number] | number,
    target: number,
    offset: number,
  ): A[number] {
    const scalars = this.#scalars('compareAndSwap', target)
    const wanted = scalars.expected.write(expected)
    const data = scalars.operand.write(replacement)
    const where = this.#access(false, data, 'combine', target, offset, undefined)
    this.memory.compareAndSwap(wanted, data, scalars.old.region, where)
    return scalars.old.read()
  }

  /** Most accesses are short and right, between plain arrays of one type. It declines any other, having done nothing. */
  #moveDirectly(effect: 'read' | 'write', buffer: unknown, target: number, offset: number): boolean {
    const parts = this.memory.direct
    if (parts === undefined || !isIndex(target, parts.length)) return false
    const part = parts[target]
    const count = kindOf(buffer) === part.kind ? lengthOf(buffer as TypedArray) : 0
    if (count === 0 || count > part.shortLength || !isIndex(offset, part.length - count + 1)) return false
    this.epochs.access(target)
    if (effect === 'write') part.store(buffer as TypedArray, count, offset)
    else part.load(buffer as TypedArray, count, offset)
    return true
  }

  #move(
    effect: 'read' | 'write',
    requested: boolean,
    data: Region,
    target: number,
    offset: number,
    layout?: TargetLayout,
  ): Operation {
    if (!this.reaches(target)) return COMPLETED
    const where = this.#access(requested, data, effect, target, offset, layout)
    if (data.bytes === 0) return COMPLETED
    return effect === 'write' ? this.memory.put(data, where) : this.memory.get(data, where)
  }

  #combine(
    requested: boolean,
    data: Region,
    result: Region | undefined,
    target: number,
    offset: number,
    op: Op,
    layout?: TargetLayout,
  ): Operation {
    if (!requested) result?.checkHoldable()
    const reducer = accumulatorFor(op, data)
    if (!this.reaches(target)) return COMPLETED
    const where = this.#access(requested, data, 'combine', target, offset, layout)
    return data.bytes === 0 ? COMPLETED : this.memory.accumulate(data, result, where, reducer)
  }

  #access(
    requested: boolean,
    data: Region,
    effect: Effect,
    target: number,
    offset: number,
    layout?: TargetLayout,
  ): Access {
    if (this.#holdsBuffers && !requested) data.checkHoldable()
    access.target = target
    access.requested = requested
    access.bind(data, effect, this.memory.parts[target], offset, layout)
    if (requested) this.epochs.checkLocked(target)
    access.lock = this.epochs.access(target)
    return access
  }

  #scalars(call: string, target: number): Scalars {
    this.enter(call)
    checkRank(target, this.size)
    return scalarsOf(this.memory.parts[target]?.kind ?? kindOf(this.array))
  }
}

/** The two buffers of `getAccumulate`. */
function bindBoth(data: Region, buffer: unknown, result: Region, resultBuffer: unknown, op: Op): void {
  const { bytes } = result.bindWritable(resultBuffer)
  if (op === NO_OP) data.slice(result, 0, bytes)
  else checkAlike(data.bind(buffer), result)
}

function checkAlike(data: Region, result: Region): void {
  if (data.bytes !== result.bytes) {
    throw callError('ERR_COUNT', `got ${data.bytes} bytes, but room for ${result.bytes}. Pass buffers of one size.`)
  }
  if (data.signature(data.bytes) !== result.signature(data.bytes)) {
    throw callError('ERR_TYPE', 'got a buffer and a result of different element types. Use the same for both.')
  }
  checkApart(data, result, '')
}

export function exposeArray<A extends TypedArray>(context: Context, array: A): MpiWindow<A> {
  if (kindOf(array) === NOT_AN_ARRAY) {
    throw callError('ERR_BUFFER', `needs a plain typed array, such as a Float64Array, but got ${describeValue(array)}.`)
  }
  const { kind, bytes } = new Region().bind(array).checkHoldable()
  return new MpiWindow(context, context.createWindow({ kind, bytes, array }), false)
}

export function allocateArray<A extends TypedArray>(
  context: Context,
  Type: ArrayType<A>,
  length: number,
  shared: boolean,
): MpiWindow<A> {
  const kind = ELEMENTS.findIndex((element) => element.Type.name === (Type as { name?: string })?.name)
  if (kind < 0) {
    throw callError('ERR_TYPE', `needs a type of array, such as Float64Array, but got ${describeValue(Type)}.`)
  }
  if (!Number.isSafeInteger(length) || length < 0) {
    throw callError('ERR_COUNT', `needs a whole number from 0 as its length, but got ${describeValue(length)}.`)
  }
  const { hosts } = context.engine
  if (shared && new Set(context.members.map((member) => hosts?.[member])).size > 1) {
    throw callError('ERR_COMM', 'needs ranks on one host. Call it on the communicator that splitShared() gives.')
  }
  return new MpiWindow(context, context.createWindow({ kind, bytes: length * Type.BYTES_PER_ELEMENT, shared }), shared)
}
