// The two methods that send the slot as a second message, with the same tag, on a duplicate of the communicator.
//
// Messages from one source with one tag match receives in the order that those were posted, and so do their seconds.
// A receive therefore asks for its second once it knows its source and tag, and after every earlier receive that could
// have had the same two. Each of those has been matched already, or it would have taken this message.
import { Region } from '../../datatype/region.ts'
import type { Claimed, Context, Goal, Need, Operation, Reader, Receipt } from '../../engine/engine.ts'
import { ANY_SOURCE, ANY_TAG } from '../../engine/engine.ts'
import { COMPLETED, Completed } from '../../engine/operation.ts'
import { Link, MatchTable } from '../../engine/threads/match-table.ts'
import { callError, type MpiError } from '../../errors.ts'
import type { Communicator } from '../../mpi/communicator.ts'
import { engine } from '../../mpi/world.ts'
import { complete } from '../../values/transport.ts'
import { Carried } from './carried.ts'
import { Carrier, type Sending } from './carrier.ts'
import type { PiggybackMessage, Slot } from './riders.ts'

/** Every library sends this much without waiting for its receive. */
const EAGER_BYTES = 128
const SHORT_BYTES = 8192

/** One communicator's receives that have yet to ask for their seconds. */
class Turns {
  readonly side: Context
  readonly waiting = new MatchTable<Turn>()
  count = 0
  #freed = false

  constructor(side: Context) {
    this.side = side
  }

  oldest(source: number, tag: number): Turn {
    const rivals = [source, ANY_SOURCE].flatMap((from) => [tag, ANY_TAG].map((as) => this.waiting.first(0, from, as)))
    return rivals.reduce((a, b) => (a === undefined || (b !== undefined && b.order < a.order) ? b : a)) as Turn
  }

  leave(link: Link<Turn>): void {
    this.waiting.remove(link)
    if (this.#freed) this.free()
  }

  free(): void {
    this.#freed = true
    if (this.waiting.size === 0) this.side.free()
  }
}

/** Is reached once a receive's second has filled its slot. */
class Turn implements Goal {
  readonly order: number
  readonly #turns: Turns
  readonly #slot: Slot
  readonly #first: Operation
  readonly #link: Link<Turn>
  #second: Operation | undefined = undefined

  constructor(turns: Turns, slot: Slot, first: Operation, source: number, tag: number) {
    this.order = turns.count++
    this.#turns = turns
    this.#slot = slot
    this.#first = first
    this.#link = new Link(this, 0, source, tag)
    turns.waiting.add(this.#link)
  }

  #ask(): Operation | undefined {
    if (this.#second !== undefined || !this.#first.poll()) return this.#second
    const turns = this.#turns
    const { source, tag, cancelled } = this.#first
    const matched = !cancelled && source !== ANY_SOURCE
    while (matched && turns.waiting.size > 1) {
      const oldest = turns.oldest(source, tag)
      if (oldest === this) break
      if (oldest.#ask() === undefined) return undefined
    }
    this.#second = matched ? turns.side.irecv(this.#slot.region, source, tag) : COMPLETED
    turns.leave(this.#link)
    return this.#second
  }

  poll(): boolean {
    return this.#ask()?.poll() ?? false
  }

  needs(): Need[] {
    return this.#second?.needs() ?? []
  }
}

/** Seconds that have not left yet, oldest first. Nothing waits for one, since its receive may be posted very late. */
let leaving: { operation: Operation; slot: Slot }[] = []
let nextSweep = 1

function sweep(): void {
  leaving = leaving.filter(({ operation, slot }) => {
    if (!operation.poll()) return true
    slot.release()
    return false
  })
  nextSweep = 2 * leaving.length + 8
}

/** The receiver has the second before its program sees the message. */
export class MessageCarrier extends Carrier {
  protected readonly turns: Turns
  protected readonly lazy: boolean = false

  constructor(comm: Communicator, side: Context) {
    super(comm)
    this.turns = new Turns(side)
  }

  override free(): void {
    this.turns.free()
  }

  #sendSecond(slot: Slot, dest: number, tag: number, withdrawable: boolean): Operation {
    const { side } = this.turns
    if (!this.lazy && !engine.sharesMemory && !withdrawable && dest !== side.rank && slot.region.bytes <= EAGER_BYTES) {
      side.send(slot.region, dest, tag, false)
      return COMPLETED
    }
    const operation = side.isend(slot.region, dest, tag, withdrawable)
    if (operation !== COMPLETED && leaving.push({ operation, slot: slot.hold() }) >= nextSweep) sweep()
    return operation
  }

  protected depart(slot: Slot, data: Region, dest: number, tag: number, how: Sending): Operation {
    if (how === 'send' || how === 'ssend') {
      // A second that overtakes short data would have to be set aside, and one behind long data would come late.
      const ahead = how === 'ssend' || data.bytes > SHORT_BYTES
      if (ahead) this.#sendSecond(slot, dest, tag, false)
      this.transmit(data, dest, tag, how)
      if (!ahead) this.#sendSecond(slot, dest, tag, false)
      return COMPLETED
    }
    const first = this.transmit(data, dest, tag, how)
    const cancellable = first !== COMPLETED && (engine.sharesMemory || dest === this.comm.rank)
    const second = this.#sendSecond(slot, dest, tag, cancellable)
    return cancellable ? cancelledTogether(first, second) : first
  }

  protected receive(slot: Slot, data: Region, wantedSource: number, wantedTag: number): Receipt {
    const { side, waiting } = this.turns
    if (waiting.size > 0 || wantedSource === ANY_SOURCE) {
      return complete(this.context, this.post(slot, data, wantedSource, wantedTag))
    }
    try {
      const { source, tag, bytes } = this.context.recv(data, wantedSource, wantedTag)
      if (this.lazy) slot.filling = side.irecv(slot.region, source, tag)
      else side.recv(slot.region, source, tag)
      return { source, tag, bytes }
    } catch (error) {
      // The message is gone, and its second is the oldest that the same pattern finds.
      const { code } = error as MpiError
      if (code === 'ERR_TRUNCATE' || code === 'ERR_MISMATCH') side.irecv(slot.region, wantedSource, wantedTag)
      throw error
    }
  }

  /** For a slot that has a turn. */
  #pair(slot: Slot, receiving: Operation): Operation {
    const carried = new Carried(receiving, () => slot.filling?.poll())
    if (!this.lazy) carried.companion = slot.filling
    return carried
  }

  #takeTurn(slot: Slot, first: Operation, source: number, tag: number): Operation {
    slot.filling = new Turn(this.turns, slot, first, source, tag)
    return this.#pair(slot, first)
  }

  protected post(slot: Slot, data: Region, source: number, tag: number): Operation {
    return this.#takeTurn(slot, this.context.irecv(data, source, tag), source, tag)
  }

  protected postValue(slot: Slot, reader: Reader, source: number, tag: number, blocking: boolean): Operation {
    // An engine may reuse a blocking call's operation, which a turn can outlast.
    return this.#takeTurn(slot, new Carried(this.context.irecvValue(reader, source, tag, blocking)), source, tag)
  }

  protected accept(slot: Slot, claimed: Claimed): (data: Region) => Operation {
    const { source, tag } = claimed
    slot.filling = new Turn(this.turns, slot, Object.assign(new Completed(), { source, tag }), source, tag)
    return (data) => this.#pair(slot, claimed.irecv(data))
  }
}

function cancelledTogether(first: Operation, second: Operation): Operation {
  const both = new Carried(first, (operation) => {
    if (!operation.cancelled || (second.poll() && second.cancelled)) return
    const advice = "Use a method that sends one message, such as 'copy'."
    operation.error = callError('ERR_OTHER', `found a cancelled send's attachment paired with the next send. ${advice}`)
  })
  both.cancel = () => {
    first.cancel()
    if (first.cancelled) second.cancel()
  }
  return both
}

/** Messages that the program has seen, and whose `arrive` is still to run, in order from `nextLate`. */
let late: [Slot, ...Parameters<Slot['arrive']>][] = []
let nextLate = 0

/** Runs `arrive` for the late messages whose seconds are here, or with `blocking` for all. */
export function catchUp(blocking: boolean): void {
  while (nextLate < late.length) {
    const [slot, ...rest] = late[nextLate]
    if (blocking) engine.wait(slot.filling as Goal)
    else if (!slot.filling?.poll()) break
    nextLate++
    slot.arrive(...rest)
    slot.release()
  }
  if (nextLate === 0 || 2 * nextLate < late.length) return
  late = late.slice(nextLate)
  nextLate = 0
}

/** The program never waits for a second: `arrive` runs in the first call that finds it there. */
export class LazyCarrier extends MessageCarrier {
  protected override readonly lazy = true

  protected override attach(message: PiggybackMessage, data: Region | undefined, bytes: number): Slot {
    catchUp(false)
    return super.attach(message, data, bytes)
  }

  protected override arrive(slot: Slot, message: PiggybackMessage, data: Region | undefined, bytes: number): void {
    late.push([slot, message, data && new Region().slice(data, 0, data.bytes), bytes])
    catchUp(false)
  }
}
