import { callError, current } from '../errors.ts'
import type { TypedArray } from './element.ts'
import { Layout } from './layout.ts'
import { createNode, setEntry, setPlanEntry } from './plan.ts'
import { Sequence } from './sequence.ts'
import { list, type Placed } from './shape.ts'
import { type AnyTypedArray, layoutOf, View } from './view.ts'

/** A layout made of other buffers. */
export abstract class Compound<Part extends Layout> extends Layout {
  /** @internal */
  readonly parts: readonly Part[]
  #arrays: readonly TypedArray[] | undefined = undefined

  /** @internal */
  constructor(parts: readonly Part[], item: Sequence, itemBytes: number) {
    const bytes = parts.reduce((sum, part) => sum + part.bytes, 0)
    const only = parts.length === 1 ? parts[0].contiguous : undefined
    super(bytes, item, itemBytes, only)
    this.parts = parts
  }

  /** @internal */
  get arrays(): readonly TypedArray[] {
    this.#arrays ??= this.parts.flatMap((part) => part.arrays)
    return this.#arrays
  }

  /** @internal */
  checkIntact(): void {
    for (const part of this.parts) part.checkIntact()
  }

  /** @internal */
  protected locate(): Placed {
    return list(
      this.parts.length,
      (i) => this.parts[i].place.offset,
      (i) => this.parts[i].place.shape,
    )
  }
}

/** Buffers one after another. */
export class Span extends Compound<Layout> {
  /** @internal */
  constructor(parts: readonly Layout[]) {
    const filled = parts.filter((part) => part.bytes > 0)
    const [first] = filled.length > 0 ? filled : parts
    const sequence = Sequence.join(
      parts.length,
      (i) => parts[i].item,
      (i) => parts[i].bytes / Math.max(parts[i].item.bytes, 1),
    )
    const alike = first !== undefined && filled.every((part) => part.item.equals(first.item))
    super(parts, alike ? first.item : sequence, alike ? first.itemBytes : 1)
  }

  /** @internal */
  protected override createPlan(): Float64Array {
    const parts = this.parts.filter((part) => part.bytes > 0)
    const root = createNode(parts.length)
    for (const [i, part] of parts.entries()) {
      if (part instanceof View) setEntry(root, i, part.place.offset, 0, part.place.shape)
      else setPlanEntry(root, i, part.place.shape, part.plan())
    }
    return root
  }
}

/** Buffers with equally many items, as one array of tuples. */
export class Zip extends Compound<View> {
  /** The number of tuples. */
  readonly length: number

  /** @internal */
  constructor(parts: readonly View[]) {
    const item = Sequence.join(
      parts.length,
      (i) => parts[i].item,
      () => 1,
    )
    super(parts, item, Math.max(item.bytes, 1))
    this.length = parts[0].count
  }

  /** The tuples from `start` up to `end`, on the same memory. Indices count as for a typed array's `subarray`. */
  subarray(start = 0, end: number = this.length): Zip {
    const clamp = (index: number): number => {
      const whole = Math.trunc(index) || 0
      return whole < 0 ? Math.max(this.length + whole, 0) : Math.min(whole, this.length)
    }
    return new Zip(this.parts.map((part) => part.slice(clamp(start), Math.max(clamp(start), clamp(end)))))
  }

  /** @internal */
  protected override createPlan(): Float64Array {
    const parts = this.parts.filter((part) => part.bytes > 0)
    const root = createNode(parts.length)
    for (const [i, { place, type }] of parts.entries()) setEntry(root, i, place.offset, type.extent, type.items(1))
    return root
  }
}

/** Several buffers, of any element types, one after another as one message. Nothing is copied. */
export function span(...buffers: readonly (AnyTypedArray | Layout)[]): Span {
  current.call = 'span'
  return spanOf(buffers)
}

/** @internal As `span`, within another call, and for more buffers than can be spread. */
export function spanOf(buffers: readonly unknown[]): Span {
  return new Span(buffers.map(layoutOf).flatMap((part) => (part instanceof Span ? part.parts : part)))
}

/** Buffers with equally many items as one array of tuples: item i is (a[i], b[i], …). Nothing is copied. */
export function zip(...buffers: readonly (AnyTypedArray | View | Zip)[]): Zip {
  current.call = 'zip'
  const parts = buffers.map(layoutOf).flatMap((part) => (part instanceof Zip ? part.parts : part))
  if (parts.length === 0) throw callError('ERR_ARG', 'needs at least one buffer.')
  if (!parts.every((part) => part instanceof View)) {
    throw callError('ERR_BUFFER', 'cannot take a span as a part. Make a span of zips instead.')
  }
  if (parts.some((part) => part.count !== parts[0].count)) {
    const counts = parts.map((part) => part.count).join(', ')
    throw callError(
      'ERR_COUNT',
      `needs buffers with equally many items, but they have ${counts}. Use view to group elements into items.`,
    )
  }
  return new Zip(parts)
}
