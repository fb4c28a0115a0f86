import type { Collective } from '../coll/call.ts'
import type { Collectives, Prepared } from '../coll/stack.ts'
import { byteLengthOf, kindOf, type TypedArray } from '../datatype/element.ts'
import { overlap, Region } from '../datatype/region.ts'
import { IN_PLACE } from './buffers.ts'
import type { Invocation } from './invocation.ts'

const REMEMBERED = 8
const MISSES_PER_NOTE = 7

/** A call on plain arrays that passed its checks. An empty region stands for a buffer that it did not use. */
class Repeat {
  readonly collective: Collective
  readonly op: unknown
  readonly root: number
  readonly inPlace: boolean
  readonly prepared: Prepared
  readonly send: Region
  readonly recv: Region

  constructor(prepared: Prepared, { send, recv }: Invocation) {
    this.collective = prepared.collective
    this.op = prepared.reducer?.op
    this.root = prepared.root
    this.inPlace = prepared.inPlace
    this.prepared = prepared
    this.send = new Region().slice(send, 0, send.bytes).swap(undefined)
    this.recv = new Region().slice(recv, 0, recv.bytes).swap(undefined)
  }
}

function fits({ bytes, kind }: Region, buffer: unknown): boolean {
  return bytes === 0 || (kindOf(buffer) === kind && byteLengthOf(buffer as TypedArray) === bytes)
}

function isPlain({ layout, array, bytes }: Region): boolean {
  return layout === undefined && (array === undefined || bytes > 0)
}

/**
 * Programs make the same few collective calls again and again. One whose arrays have the types and sizes of a recent
 * one would pass the same checks and get the same choice, so only its overlap is checked.
 */
export class Repeats {
  readonly #collectives: Collectives
  #recent: Repeat[] = []
  #version = -1
  #misses = 0

  constructor(collectives: Collectives) {
    this.#collectives = collectives
  }

  /** Runs the call if it is a repeat, and says whether it was. */
  run(collective: Collective, send: unknown, recv: unknown, op: unknown, root: number): boolean {
    if (this.#version !== this.#collectives.version) return false
    const recent = this.#recent
    for (let i = 0; i < recent.length; i++) {
      const repeat = recent[i]
      if (repeat.collective !== collective || repeat.op !== op || repeat.root !== root) continue
      const { send: input, recv: output } = repeat
      if (!fits(output, recv) || !fits(input, send) || repeat.inPlace !== (send === IN_PLACE || recv === IN_PLACE))
        continue
      if (input.bytes > 0) input.swap(send as TypedArray)
      if (output.bytes > 0) output.swap(recv as TypedArray)
      const apart = !overlap(input, output)
      if (apart) this.#collectives.run(repeat.prepared, input, output)
      input.swap(undefined)
      output.swap(undefined)
      return apart
    }
    return false
  }

  /** Takes note of a call that was no repeat and has passed its checks: of one in several, so that many kinds cost little. */
  remember(invocation: Invocation): void {
    if (!isPlain(invocation.send) || !isPlain(invocation.recv) || ++this.#misses % MISSES_PER_NOTE !== 0) return
    if (this.#version !== this.#collectives.version) this.#recent = []
    this.#version = this.#collectives.version
    if (this.#recent.unshift(new Repeat(this.#collectives.prepare(invocation), invocation)) > REMEMBERED)
      this.#recent.pop()
  }
}
