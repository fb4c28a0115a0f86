import type { Collective } from '../coll/call.ts'
import type { Collectives, Prepared } from '../coll/stack.ts'
import { Region } from '../datatype/region.ts'
import type { Context } from '../engine/engine.ts'
import { Blocks } from './buffers.ts'
import { newInvocation } from './inter-invocation.ts'
import type { Invocation } from './invocation.ts'
import { isMemorable, Recent } from './recent.ts'

/** A collective call that has passed its checks, on its buffers. */
export interface Bound {
  prepared: Prepared
  readonly send: Region
  readonly recv: Region
}

function sameItems(given: ArrayLike<unknown> | undefined, known: readonly unknown[] | undefined): boolean {
  if (known === undefined || given?.length !== known.length) return given === known
  for (let i = 0; i < known.length; i++) if (given[i] !== known[i]) return false
  return true
}

enum Form {
  FIXED,
  BLOCKS,
  LIST,
  UNUSED,
}

/** One of a call's first two arguments as it was: a program may change its lists between calls. */
class Snapshot {
  /** The argument itself, or the buffer of its blocks. A buffer that this rank does not use is not held. */
  readonly #value: unknown
  readonly #form: Form
  readonly #items: unknown[] | undefined
  readonly #displacements: unknown[] | undefined

  constructor(argument: unknown, { array, layout }: Region) {
    const unused = typeof argument === 'object' && argument !== null && array === undefined && layout === undefined
    const cut = !unused && argument instanceof Blocks ? argument : undefined
    const list = !unused && Array.isArray(argument) ? argument : undefined
    const items = cut?.counts ?? list
    this.#form = unused ? Form.UNUSED : cut ? Form.BLOCKS : list ? Form.LIST : Form.FIXED
    this.#value = this.#form === Form.FIXED ? argument : cut?.buffer
    this.#items = items && Array.from(items)
    this.#displacements = cut?.displacements && Array.from(cut.displacements)
  }

  is(argument: unknown): boolean {
    return this.#form === Form.FIXED ? argument === this.#value : this.#resembles(argument)
  }

  #resembles(argument: unknown): boolean {
    if (this.#form === Form.UNUSED) return typeof argument === 'object'
    if (this.#form === Form.LIST) return Array.isArray(argument) && sameItems(argument, this.#items)
    return (
      argument instanceof Blocks &&
      argument.buffer === this.#value &&
      sameItems(argument.counts, this.#items) &&
      sameItems(argument.displacements, this.#displacements)
    )
  }
}

interface Repeat {
  readonly collective: Collective
  readonly first: Snapshot
  readonly second: Snapshot
  readonly third: unknown
  readonly fourth: unknown
  readonly bound: Bound
}

/** Checks the arguments of one communicator's blocking collectives, or of its others, and chooses for them. */
export class Binder {
  readonly #collectives: Collectives
  readonly #invocation: Invocation
  /** On the invocation's own regions, for a blocking call that is not remembered. */
  readonly #passing: Bound
  #recent = new Recent<Repeat>()
  #version = -1

  constructor(context: Context, collectives: Collectives, blocking: boolean) {
    this.#collectives = collectives
    this.#invocation = newInvocation(context, blocking)
    this.#passing = { prepared: undefined as never, send: this.#invocation.send, recv: this.#invocation.recv }
  }

  /** For a blocking call, what it gives lasts until `release`. */
  bind(collective: Collective, first: unknown, second: unknown, third: unknown, fourth: unknown): Bound {
    if (this.#version !== this.#collectives.version) this.#forget()
    const { calls } = this.#recent
    for (let i = 0; i < calls.length; i++) {
      const repeat = calls[i]
      if (repeat.collective !== collective || repeat.third !== third || repeat.fourth !== fourth) continue
      const { bound } = repeat
      if (repeat.first.is(first) && repeat.second.is(second) && bound.send.intact && bound.recv.intact) return bound
    }
    return this.#check(collective, first, second, third, fourth)
  }

  release(bound: Bound): void {
    if (bound !== this.#passing) return
    bound.send.release()
    bound.recv.release()
  }

  #forget(): void {
    this.#recent = new Recent()
    this.#version = this.#collectives.version
  }

  #check(collective: Collective, first: unknown, second: unknown, third: unknown, fourth: unknown): Bound {
    const invocation = this.#invocation
    const { send, recv, blocking } = invocation
    ;(invocation[collective] as (...args: unknown[]) => void)(first, second, third, fourth)
    if (!blocking) for (const region of [send, recv]) region.checkHoldable()
    const prepared = this.#collectives.prepare(invocation)
    // In place of a missing buffer, an invocation may have put working memory, which two calls cannot share.
    const noting = this.#recent.missed() && isMemorable(send) && isMemorable(recv) && (second !== null || !recv.bytes)
    if (blocking && !noting) {
      this.#passing.prepared = prepared
      return this.#passing
    }
    const bound: Bound = { prepared, send: copyOf(send), recv: copyOf(recv) }
    if (noting) {
      // The one buffer of a broadcast is its receive buffer.
      const [a, b] = [new Snapshot(first, collective === 'bcast' ? recv : send), new Snapshot(second, recv)]
      this.#recent.note({ collective, first: a, second: b, third, fourth, bound })
    }
    this.release(this.#passing)
    return bound
  }
}

function copyOf(region: Region): Region {
  return new Region().slice(region, 0, region.bytes)
}
