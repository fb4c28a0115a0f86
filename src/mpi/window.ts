import { ELEMENTS, type Kind, kindOf, NOT_AN_ARRAY, type TypedArray } from '../datatype/element.ts'
import { Region } from '../datatype/region.ts'
import type { Context, Operation } from '../engine/engine.ts'
import { COMPLETED } from '../engine/operation.ts'
import type { Window } from '../engine/window.ts'
import { callError, describeValue } from '../errors.ts'
import { NO_OP, type Op } from '../op/op.ts'
import { knownReducer } from '../op/reducer.ts'
import type { MpiBuffer } from './buffers.ts'
import { checkRank } from './checks.ts'
import type { MpiRequest } from './request.ts'
import { checkValue } from './scalars.ts'
import type { TargetLayout } from './window-access.ts'
import { combinedDirectly, movedDirectly, reachElement } from './window-direct.ts'
import { GeneralPath } from './window-general.ts'
import { Held, NEITHER } from './window-request.ts'
import { SynchronizedWindow } from './window-sync.ts'

/** A typed array's constructor, such as `Float64Array`. */
export type ArrayType<A extends TypedArray> = { readonly prototype: A; readonly BYTES_PER_ELEMENT: number }

/**
 * Arrays that other ranks read and write without their owner's help (MPI 4.1, chapter 12). Offsets count the target's
 * elements. An access is complete only once its epoch ends or is flushed: leave its buffers alone until then.
 */
export class MpiWindow<A extends TypedArray = TypedArray> extends SynchronizedWindow<A> {
  readonly #shared: boolean
  readonly #general = new GeneralPath(this)

  /** @internal */
  constructor(context: Context, memory: Window, shared: boolean) {
    super(context, memory)
    this.#shared = shared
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
    if (layout === undefined && movedDirectly(this, true, false, buffer, target, offset)) return
    this.#general.put(buffer, target, offset, layout)
  }

  /** Fills `buffer` from the target's array. */
  get(buffer: MpiBuffer, target: number, offset = 0, layout?: TargetLayout): void {
    this.enter('get')
    if (layout === undefined && movedDirectly(this, false, false, buffer, target, offset)) return
    this.#general.get(buffer, target, offset, layout)
  }

  /** Combines `buffer` into the target's array with a predefined operation, atomically for each element. */
  accumulate(buffer: MpiBuffer, target: number, offset: number, op: Op, layout?: TargetLayout): void {
    this.enter('accumulate')
    if (layout === undefined && combinedDirectly(this, false, buffer, undefined, target, offset, op)) return
    this.#general.accumulate(buffer, target, offset, op, layout)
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
    const held = this.#hold('getAccumulate', op === NO_OP ? NEITHER : buffer, result, false)
    this.#combine(false, held, target, offset, op, layout)
  }

  /** A `put` under a lock, whose request completes once `buffer` may be used again. */
  rput(buffer: MpiBuffer, target: number, offset = 0, layout?: TargetLayout): MpiRequest<void> {
    const held = this.#hold('rput', buffer, NEITHER)
    const done = layout === undefined && movedDirectly(this, true, true, buffer, target, offset)
    return held.follow(done ? COMPLETED : this.#general.move('write', true, held.data, target, offset, layout))
  }

  /** A `get` under a lock, whose request completes once `buffer` is filled. */
  rget(buffer: MpiBuffer, target: number, offset = 0, layout?: TargetLayout): MpiRequest<void> {
    const held = this.#hold('rget', NEITHER, buffer)
    const done = layout === undefined && movedDirectly(this, false, true, buffer, target, offset)
    return held.follow(done ? COMPLETED : this.#general.move('read', true, held.data, target, offset, layout))
  }

  /** An `accumulate` under a lock, whose request completes once `buffer` may be used again. */
  raccumulate(buffer: MpiBuffer, target: number, offset: number, op: Op, layout?: TargetLayout): MpiRequest<void> {
    const held = this.#hold('raccumulate', buffer, NEITHER)
    return held.follow(this.#combine(true, held, target, offset, op, layout))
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
    const held = this.#hold('rgetAccumulate', op === NO_OP ? NEITHER : buffer, result)
    return held.follow(this.#combine(true, held, target, offset, op, layout))
  }

  /** Combines `value` into one element atomically, and gives the element's old value. */
  fetchAndOp(value: A[number] | number, target: number, offset: number, op: Op): A[number] {
    const kind = this.#kindAt('fetchAndOp', target)
    const given = checkValue(op === NO_OP ? 0 : value, kind)
    const kernel = knownReducer(op, kind)?.onElement
    return (
      (kernel && reachElement(this, target, offset)?.fetchAndOp(given, offset, kernel)) ??
      this.#general.fetchAndOp(kind, given, target, offset, op)
    )
  }

  /** Replaces one element atomically if it has the bits of `expected`, and gives its old value either way. */
  compareAndSwap(
    expected: A[number] | number,
    replacement: A[number] | number,
    target: number,
    offset: number,
  ): A[number] {
    const kind = this.#kindAt('compareAndSwap', target)
    const wanted = checkValue(expected, kind)
    const given = checkValue(replacement, kind)
    return (
      reachElement(this, target, offset)?.compareAndSwap(wanted, given, offset) ??
      this.#general.compareAndSwap(kind, wanted, given, target, offset)
    )
  }

  #hold(call: string, read: unknown, written: unknown, requested = true): Held {
    this.enter(call)
    return Held.of(this.context.engine, read, written, requested)
  }

  #combine(requested: boolean, held: Held, target: number, offset: number, op: Op, layout?: TargetLayout): Operation {
    const { data, fetched } = held
    const plain = layout === undefined && data.layout === undefined && fetched?.layout === undefined
    if (plain && combinedDirectly(this, requested, data.array, fetched?.array, target, offset, op)) return COMPLETED
    return this.#general.combine(requested, data, fetched, target, offset, op, layout)
  }

  #kindAt(call: string, target: number): Kind {
    this.enter(call)
    checkRank(target, this.size)
    return this.memory.parts[target]?.kind ?? kindOf(this.array)
  }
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
