// The path that any access to a window can take: its buffers as regions, through every check, to the engine.
import type { Kind, TypedArray } from '../datatype/element.ts'
import { Region } from '../datatype/region.ts'
import type { Operation } from '../engine/engine.ts'
import { COMPLETED } from '../engine/operation.ts'
import type { Access, Value } from '../engine/window.ts'
import type { Op } from '../op/op.ts'
import { accumulatorFor } from '../op/reducer.ts'
import { scalarsOf } from './scalars.ts'
import { CheckedAccess, type Effect, type TargetLayout } from './window-access.ts'
import type { SynchronizedWindow } from './window-sync.ts'

/** Every call rebinds these, except that one which holds its buffers has regions of its own. */
const origin = new Region()
const access = new CheckedAccess()

export class GeneralPath {
  readonly #window: SynchronizedWindow<TypedArray>
  /** Where ranks share memory, an access is done with its buffer when it returns. */
  readonly #holdsBuffers: boolean

  constructor(window: SynchronizedWindow<TypedArray>) {
    this.#window = window
    this.#holdsBuffers = !window.context.engine.sharesMemory
  }

  put(buffer: unknown, target: number, offset: number, layout?: TargetLayout): void {
    this.move('write', false, origin.bind(buffer), target, offset, layout)
    origin.release()
  }

  get(buffer: unknown, target: number, offset: number, layout?: TargetLayout): void {
    this.move('read', false, origin.bindWritable(buffer), target, offset, layout)
    origin.release()
  }

  accumulate(buffer: unknown, target: number, offset: number, op: Op, layout?: TargetLayout): void {
    this.combine(false, origin.bind(buffer), undefined, target, offset, op, layout)
    origin.release()
  }

  move(
    effect: 'read' | 'write',
    requested: boolean,
    data: Region,
    target: number,
    offset: number,
    layout?: TargetLayout,
  ): Operation {
    const { memory } = this.#window
    if (!this.#window.reaches(target)) return COMPLETED
    const where = this.#access(requested, data, effect, target, offset, layout)
    if (data.bytes === 0) return COMPLETED
    return effect === 'write' ? memory.put(data, where) : memory.get(data, where)
  }

  combine(
    requested: boolean,
    data: Region,
    result: Region | undefined,
    target: number,
    offset: number,
    op: Op,
    layout?: TargetLayout,
  ): Operation {
    const reducer = accumulatorFor(op, data)
    if (!this.#window.reaches(target)) return COMPLETED
    const where = this.#access(requested, data, 'combine', target, offset, layout)
    return data.bytes === 0 ? COMPLETED : this.#window.memory.accumulate(data, result, where, reducer)
  }

  fetchAndOp(kind: Kind, value: Value, target: number, offset: number, op: Op): Value {
    const { operand, old } = scalarsOf(kind)
    const data = operand.write(value)
    const reducer = accumulatorFor(op, data)
    this.#window.memory.fetchAndOp(data, old.region, this.#access(false, data, 'combine', target, offset), reducer)
    return old.read()
  }

  compareAndSwap(kind: Kind, wanted: Value, given: Value, target: number, offset: number): Value {
    const { expected, operand, old } = scalarsOf(kind)
    const where = this.#access(false, operand.write(given), 'combine', target, offset)
    this.#window.memory.compareAndSwap(expected.write(wanted), operand.region, old.region, where)
    return old.read()
  }

  #access(
    requested: boolean,
    data: Region,
    effect: Effect,
    target: number,
    offset: number,
    layout?: TargetLayout,
  ): Access {
    const { memory, epochs } = this.#window
    if (this.#holdsBuffers && !requested) data.checkHoldable()
    access.target = target
    access.requested = requested
    access.bind(data, effect, memory.parts[target], offset, layout)
    access.lock = epochs.access(target, requested)
    return access
  }
}
