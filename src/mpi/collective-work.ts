import type { Collectives, Prepared } from '../coll/stack.ts'
import { Region } from '../datatype/region.ts'
import type { Engine, Operation } from '../engine/engine.ts'
import { current } from '../errors.ts'
import type { Bound } from './binder.ts'
import type { Work } from './request.ts'

/** A nonblocking or persistent collective, on regions of its own. */
export class CollectiveWork implements Work<void> {
  readonly call: string = current.call
  readonly engine: Engine
  readonly regions: readonly [send: Region, recv: Region]
  readonly #collectives: Collectives
  readonly #prepared: Prepared
  readonly #restart: (() => Operation) | undefined

  constructor(engine: Engine, collectives: Collectives, bound: Bound, persistent: boolean) {
    const send = new Region().slice(bound.send, 0, bound.send.bytes)
    const recv = new Region().slice(bound.recv, 0, bound.recv.bytes)
    bound.send.letGo()
    bound.recv.letGo()
    this.engine = engine
    this.regions = [send.checkHoldable(), recv.checkHoldable()]
    this.#collectives = collectives
    this.#prepared = bound.prepared
    this.#restart = persistent ? collectives.persist(bound.prepared, send, recv) : undefined
  }

  begin(): Operation {
    return this.#restart?.() ?? this.#collectives.start(this.#prepared, this.regions[0], this.regions[1])
  }

  result(): void {
    this.#collectives.audit()
  }
}
