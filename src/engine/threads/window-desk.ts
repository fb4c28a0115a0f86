// A rank that is waiting anyway does a share of a long access to its windows. The origin leaves that share on its desk:
//
//   EMPTY ──origin──▶ FILLING ──origin──▶ OFFERED ──owner──▶ TAKEN ──owner──▶ DONE or DECLINED ──origin──▶ EMPTY
//                                            └──origin, having done its own part, to do this one too──▶ EMPTY
//
// The ways out of EMPTY and OFFERED are swaps. The origin stays in its call until the desk is empty again, so both
// arrays are held, and it waits only for an owner that is at work.
import { kindOf } from '../../datatype/element.ts'
import { addressOf, copyBytes, yieldCore } from '../../datatype/libc.ts'
import { arrayAt } from '../../datatype/memory.ts'
import { Region } from '../../datatype/region.ts'
import { jobSettings } from '../../mca/settings.ts'
import { NUMBER_TYPES } from '../../op/item-type.ts'
import { ELEMENTWISE_OPS } from '../../op/op.ts'
import { type Reducer, reducerOf } from '../../op/reducer.ts'
import { LINE_BYTES } from './job-memory.ts'
import { shareLimit } from './settings.ts'

const EMPTY = 0
const FILLING = 1
const OFFERED = 2
const TAKEN = 3
const DONE = 4
const DECLINED = 5

/** Float64 words, with 128 bytes of padding on either side. STATE indexes the same memory as Int32 words. */
const STATE = 32
const TO = 17
const FROM = 18
const BYTES = 19
/** The operation's index in `ELEMENTWISE_OPS`, or −1 for a copy, and the kind of element. */
const OP = 20
const KIND = 21
const WORDS = 38

/** A target that takes part in the epoch has the lines that are written, and will want them back. */
const ACTIVE_LIMIT = jobSettings.get(shareLimit) / 32
/** Other data is better left in the origin's cache, while it fits. */
const LIMIT = jobSettings.get(shareLimit) * 16
/** The most that is shared at a time, which bounds how long the owner is kept from what it waits for. */
const ROUND_BYTES = 16 * 2 ** 20
/** While the target's lines are in its own cache, the origin is the slower at them, and keeps only a third. */
const CACHED_BYTES = 256 * 1024
const SPINS_BEFORE_YIELD = 2000

const [input, inout] = [new Region(), new Region()]

function perform(to: number, from: number, bytes: number, reducer: Reducer | undefined): void {
  if (reducer === undefined) {
    copyBytes(to, from, bytes)
    return
  }
  const { kind, bytes: width } = reducer.type
  input.bind(arrayAt(kind, from, bytes / width))
  inout.bind(arrayAt(kind, to, bytes / width))
  reducer.combine(input, 0, inout, 0, inout, 0, bytes)
}

/** A program's own component runs only within the call that asked for it. */
function runsAnywhere(reducer: Reducer | undefined): boolean {
  return reducer === undefined || reducer.stack.builtIn
}

export class Desk {
  readonly #words: Float64Array
  readonly #state: Int32Array

  constructor(words: Float64Array) {
    this.#words = words
    this.#state = new Int32Array(words.buffer, words.byteOffset, 2 * WORDS)
  }

  static at(address: number): Desk {
    return new Desk(arrayAt(kindOf(ownDesk.#words), address, WORDS) as Float64Array)
  }

  get address(): number {
    return addressOf(this.#words)
  }

  /** `active`: whether the access writes, in an epoch of `fence` or `start`. */
  isWorthAsking(bytes: number, active: boolean): boolean {
    return bytes >= (active ? ACTIVE_LIMIT : LIMIT)
  }

  /** Copies or combines plain numbers, with the owner's help if it is to be had. */
  share(to: number, from: number, bytes: number, reducer: Reducer | undefined): void {
    if (!runsAnywhere(reducer)) perform(to, from, bytes, reducer)
    else
      for (let at = 0; at < bytes; at += ROUND_BYTES)
        this.#divide(to + at, from + at, Math.min(ROUND_BYTES, bytes - at), reducer)
  }

  #divide(to: number, from: number, bytes: number, reducer: Reducer | undefined): void {
    const [words, state] = [this.#words, this.#state]
    if (Atomics.compareExchange(state, STATE, EMPTY, FILLING) !== EMPTY) {
      perform(to, from, bytes, reducer)
      return
    }
    const own = (bytes / (bytes <= CACHED_BYTES ? 3 : 2)) & -LINE_BYTES
    words[TO] = to + own
    words[FROM] = from + own
    words[BYTES] = bytes - own
    words[OP] = reducer === undefined ? -1 : ELEMENTWISE_OPS.indexOf(reducer.op)
    words[KIND] = reducer?.type.kind ?? 0
    Atomics.store(state, STATE, OFFERED)
    let undone: boolean
    try {
      perform(to, from, own, reducer)
    } finally {
      undone = this.#clear()
    }
    if (undone) perform(to + own, from + own, bytes - own, reducer)
  }

  /** Empties it, and says whether the owner's share is still to do. */
  #clear(): boolean {
    const state = this.#state
    if (Atomics.compareExchange(state, STATE, OFFERED, EMPTY) === OFFERED) return true
    for (let spins = 0; Atomics.load(state, STATE) === TAKEN; ) if (++spins > SPINS_BEFORE_YIELD) yieldCore()
    return Atomics.exchange(state, STATE, EMPTY) === DECLINED
  }

  /** Its owner does what is on it, and says whether there was anything. */
  serve(): boolean {
    return this.#state[STATE] === OFFERED && this.#take()
  }

  #take(): boolean {
    const words = this.#words
    if (Atomics.compareExchange(this.#state, STATE, OFFERED, TAKEN) !== OFFERED) return false
    const reducer = words[OP] < 0 ? undefined : reducerOf(ELEMENTWISE_OPS[words[OP]], NUMBER_TYPES[words[KIND]])
    const willing = runsAnywhere(reducer)
    if (willing) perform(words[TO], words[FROM], words[BYTES], reducer)
    Atomics.store(this.#state, STATE, willing ? DONE : DECLINED)
    return true
  }
}

export const ownDesk: Desk = new Desk(new Float64Array(WORDS))
