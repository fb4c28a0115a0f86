// Programs make the same few collective calls again and again. One whose arrays have the types and sizes of a recent
// one would pass the same checks and get the same choice, so only its overlap is checked.
import type { Collective } from '../coll/call.ts'
import type { Collectives, Prepared } from '../coll/stack.ts'
import { byteLengthOf, kindOf, type TypedArray } from '../datatype/element.ts'
import { overlap, Region } from '../datatype/region.ts'
import type { Context } from '../engine/engine.ts'
import { unboxed } from '../numbers.ts'
import { Blocks } from './buffers.ts'
import { newInvocation } from './inter-invocation.ts'
import type { Invocation } from './invocation.ts'

const REMEMBERED = 8
/** Only one new call in this many is noted, so that a program with many kinds pays little. */
const MISSES_PER_NOTE = 7

/** A call that has passed its checks, on its buffers. */
export interface Bound {
  prepared: Prepared
  readonly send: Region
  readonly recv: Region
}

function sameNumbers(given: ArrayLike<number> | undefined, known: readonly number[] | undefined): boolean {
  if (known === undefined || given?.length !== known.length) return given === known
  for (let i = 0; i < known.length; i++) if (given[i] !== known[i]) return false
  return true
}

function isObject(argument: unknown): boolean {
  return typeof argument === 'object' && argument !== null
}

/** What one of a call's first two arguments was like: a plain array, blocks of one, or something that binds no data. */
class Likeness {
  readonly region: Region
  readonly #arrayBytes: number
  readonly #counts: number[] | undefined
  readonly #displacements: number[] | undefined
  /** Such as `IN_PLACE`, `null` or a root. Any object stands for a buffer that this rank does not use. */
  readonly #constant: unknown

  constructor(argument: unknown, bound: Region) {
    const cut = bound.array !== undefined && argument instanceof Blocks ? argument : undefined
    this.region = new Region().slice(bound, 0, bound.bytes)
    this.region.letGo()
    this.#arrayBytes = bound.bytes > 0 ? unboxed(byteLengthOf(bound.array as TypedArray)) : 0
    this.#counts = cut && Array.from(cut.counts)
    this.#displacements = cut?.displacements && Array.from(cut.displacements)
    this.#constant = isObject(argument) ? Object : argument
  }

  static exists(argument: unknown, { array, layout, bytes }: Region): boolean {
    if (layout !== undefined) return false
    return isObject(argument) ? array === undefined || bytes > 0 : bytes === 0
  }

  /** Binds its region to the argument, if that is like it. */
  take(argument: unknown): boolean {
    if (this.#arrayBytes === 0) return this.#constant === Object ? isObject(argument) : argument === this.#constant
    const array = this.#counts === undefined ? argument : this.#bufferOf(argument)
    if (kindOf(array) !== this.region.kind || byteLengthOf(array as TypedArray) !== this.#arrayBytes) return false
    this.region.swap(array as TypedArray)
    return true
  }

  #bufferOf(argument: unknown): unknown {
    if (!(argument instanceof Blocks) || !sameNumbers(argument.counts, this.#counts)) return undefined
    return sameNumbers(argument.displacements, this.#displacements) ? argument.buffer : undefined
  }
}

interface Repeat {
  readonly collective: Collective
  readonly first: Likeness
  readonly second: Likeness
  readonly third: unknown
  readonly fourth: unknown
  readonly bound: Bound
}

/** Checks the arguments of one communicator's blocking collectives, or of its others. */
export class Binder {
  readonly #collectives: Collectives
  readonly #invocation: Invocation
  readonly #checked: Bound
  #recent: Repeat[] = []
  #version = -1
  #misses = 0

  constructor(context: Context, collectives: Collectives, blocking: boolean) {
    this.#collectives = collectives
    this.#invocation = newInvocation(context, blocking)
    this.#checked = { prepared: undefined as never, send: this.#invocation.send, recv: this.#invocation.recv }
  }

  /** What it gives lasts until the next call. The caller lets go of its regions. */
  bind(collective: Collective, first: unknown, second: unknown, third: unknown, fourth: unknown): Bound {
    if (this.#version !== this.#collectives.version) this.#forget()
    const recent = this.#recent
    for (let i = 0; i < recent.length; i++) {
      const repeat = recent[i]
      if (repeat.collective !== collective || repeat.third !== third || repeat.fourth !== fourth) continue
      const { bound } = repeat
      if (repeat.first.take(first) && repeat.second.take(second) && !overlap(bound.send, bound.recv)) return bound
      bound.send.letGo()
      bound.recv.letGo()
    }
    return this.#check(collective, first, second, third, fourth)
  }

  #forget(): void {
    this.#recent = []
    this.#version = this.#collectives.version
  }

  #check(collective: Collective, first: unknown, second: unknown, third: unknown, fourth: unknown): Bound {
    const invocation = this.#invocation
    const checked = this.#checked
    ;(invocation[collective] as (...args: unknown[]) => void)(first, second, third, fourth)
    checked.prepared = this.#collectives.prepare(invocation)
    if (++this.#misses % MISSES_PER_NOTE === 0) this.#note(collective, first, second, third, fourth)
    return checked
  }

  #note(collective: Collective, a: unknown, b: unknown, third: unknown, fourth: unknown): void {
    const { prepared, send, recv } = this.#checked
    // The one buffer of a broadcast is its receive buffer.
    const reversed = collective === 'bcast'
    const [ofA, ofB] = reversed ? [recv, send] : [send, recv]
    if (!Likeness.exists(a, ofA) || !Likeness.exists(b, ofB)) return
    const [first, second] = [new Likeness(a, ofA), new Likeness(b, ofB)]
    const bound = { prepared, send: (reversed ? second : first).region, recv: (reversed ? first : second).region }
    if (this.#recent.unshift({ collective, first, second, third, fourth, bound }) > REMEMBERED) this.#recent.pop()
  }
}
