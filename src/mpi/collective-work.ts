import type { Collectives, Prepared } from '../coll/stack.ts'
import type { Region } from '../datatype/region.ts'
import type { Engine, Operation } from '../engine/engine.ts'
import { current } from '../errors.ts'
import type { Bound } from './binder.ts'
import type { Repeatable } from './request.ts'

/** A nonblocking or persistent collective. */
export class CollectiveWork implements Repeatable<void> {
  readonly call: string = current.call
  readonly engine: Engine
  readonly regions: readonly [send: Region, recv: Region]
  readonly #collectives: Collectives
  readonly #prepared: Prepared
  readonly #restart: (() => Operation) | undefined

  constructor(engine: Engine, collectives: Collectives, { prepared, send, recv }: Bound, persistent: boolean) {
    this.engine = engine
    this.regions = [send, recv]
    this.#collectives = collectives
    this.#prepared = prepared
    this.#restart = persistent ? collectives.persist(prepared, send, recv) : undefined
  }

  begin(): Operation {
    return this.#restart?.() ?? this.#collectives.start(this.#prepared, this.regions[0], this.regions[1])
  }

  result(): void {
    this.#collectives.audit()
  }
}
