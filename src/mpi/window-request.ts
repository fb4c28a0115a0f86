import { Region } from '../datatype/region.ts'
import type { Engine, Operation } from '../engine/engine.ts'
import { current } from '../errors.ts'
import { isMemorable, Recent } from './recent.ts'
import { MpiRequest, type Work } from './request.ts'

const recent = new Recent<Held>()

/** The buffers of an access that gives a request. Requests for the same call on the same buffer may share it. */
export class Held implements Work<void> {
  readonly call: string = current.call

  constructor(
    readonly engine: Engine,
    readonly regions: readonly Region[],
  ) {
    for (const region of regions) region.checkHoldable()
  }

  /** For the current call, on its one buffer. */
  static of(engine: Engine, buffer: unknown, written: boolean): Held {
    const { calls } = recent
    for (let i = 0; i < calls.length; i++) {
      const data = calls[i].regions[0]
      if ((data.layout ?? data.array) === buffer && calls[i].call === current.call && data.bytes > 0 && data.intact)
        return calls[i]
    }
    const held = new Held(engine, [written ? new Region().bindWritable(buffer) : new Region().bind(buffer)])
    if (recent.missed() && isMemorable(held.regions[0])) recent.note(held)
    return held
  }

  /** A request for an access that has begun. */
  follow(operation: Operation): MpiRequest<void> {
    return new MpiRequest(this, operation)
  }

  result(): void {}
}
