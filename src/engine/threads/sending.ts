import { copy, Region } from '../../datatype/region.ts'
import type { Need } from '../engine.ts'
import { transferredAway } from '../faults.ts'
import { Completed } from '../operation.ts'
import { CANCELLED, copyChunks, leavePosted, openCell, POSTED, RELEASED, retireCell, SHARED, stateOf } from './cells.ts'
import type { ThreadsContext } from './context.ts'
import { claimOffer } from './offers.ts'
import { type Label, type Outbox, outboxes } from './outbox.ts'
import { EAGER_LIMIT, LONG_PAYLOAD_BYTES, NONE, payloadOf } from './ring.ts'
import { doubles, layout, me, shared, wake, words } from './seat.ts'
import { fillStage, isFine, returnStage, takeStage } from './staging.ts'

/** How many of the oldest long sends a waiting rank copies on behalf of receivers that are busy. */
const SENDS_ASSISTED = 64

/** For each destination whose ring filled up, the sends that wait for room, as a queue. */
const backlogs: ({ first: Send | undefined; last: Send } | undefined)[] = new Array(layout.size).fill(undefined)
const congested = new Set<Outbox>()
/** The ends of the list of long sends that are in a ring. It holds their arrays, even if the program drops the request. */
let oldest: Send | undefined
let newest: Send | undefined

/** Puts a message in the ring if there is room: its data, or else its `cell`. Gives its header, or `NONE`. */
function write(outbox: Outbox, label: Label, tag: number, signature: number, data: Region, cell: number): number {
  const { bytes } = data
  const { attachment } = label
  const attached = attachment === undefined ? 0 : attachment.length << 2
  const payloadBytes = attached + (cell === NONE ? bytes | 0 : LONG_PAYLOAD_BYTES)
  const header = outbox.reserve(payloadBytes)
  if (header === NONE) return NONE
  let payload = payloadOf(header, payloadBytes)
  if (attachment !== undefined)
    for (let i = 0; i < attachment.length; i++, payload += 4) words[payload >> 2] = attachment[i]
  if (cell === NONE) copy(shared[data.kind], payload, data, 0, bytes)
  else doubles[payload >> 3] = bytes
  outbox.publish(header, label, tag, signature, cell === NONE ? bytes | 0 : -cell, payloadBytes)
  return header
}

/** Sends a short message if nothing is in its way, and says whether it did. */
export function sendAtOnce(
  context: ThreadsContext,
  data: Region,
  dest: number,
  tag: number,
  signature: number,
): boolean {
  const outbox = outboxes[context.peers[dest]]
  return data.bytes <= EAGER_LIMIT && !outbox.held && write(outbox, context, tag, signature, data, NONE) !== NONE
}

/** Starts a send. Gives nothing if it is already complete, as a short one mostly is. */
export function startSend(
  context: ThreadsContext,
  data: Region,
  dest: number,
  tag: number,
  signature: number,
  synchronous: boolean,
): Send | undefined {
  if (!synchronous && sendAtOnce(context, data, dest, tag, signature)) return undefined
  const short = data.bytes <= EAGER_LIMIT && !synchronous && !outboxes[context.peers[dest]].flooded
  return new Send(context, data, dest, tag, signature, short)
}

/** A send that must wait: for room in the ring, or for its receiver. */
class Send extends Completed implements Label {
  readonly id: number
  readonly rank: number
  readonly fingerprint: number
  readonly total: number
  readonly attachment: Int32Array | undefined
  readonly #context: ThreadsContext
  readonly #dest: number
  readonly #outbox: Outbox
  readonly #signature: number
  /** A region of its own, since a blocking call that fails rebinds the one that it passed. */
  readonly #data = new Region()
  readonly #cell: number
  #stage: Region | undefined
  /** `NONE` until it is in the ring. */
  #header: number = NONE
  #done = false
  #nextInBacklog: Send | undefined = undefined
  older: Send | undefined = undefined
  newer: Send | undefined = undefined

  constructor(context: ThreadsContext, data: Region, dest: number, tag: number, signature: number, short: boolean) {
    super()
    this.id = context.id
    this.rank = context.rank
    this.fingerprint = context.fingerprint
    this.total = context.total
    this.attachment = context.attachment
    this.tag = tag
    this.bytes = data.bytes
    this.#context = context
    this.#dest = dest
    this.#outbox = outboxes[context.peers[dest]]
    this.#signature = signature
    this.#data.slice(data, 0, data.bytes)
    this.#stage = !short && isFine(data) ? takeStage(data.bytes) : undefined
    this.#cell = short ? NONE : openCell(this.#stage ?? this.#data, this.#stage !== undefined)
    const backlog = backlogs[this.#outbox.to]
    if (backlog !== undefined) {
      backlog.last = backlog.last.#nextInBacklog = this
      Send.flush(this.#outbox)
    } else if (!this.#write()) {
      backlogs[this.#outbox.to] = { first: this, last: this }
      this.#outbox.congested = true
      congested.add(this.#outbox)
    }
    if (this.#stage !== undefined) fillStage(this.#cell, this.#stage, this.#data)
  }

  /** Writes as much of a backlog as fits, and says whether that was anything. */
  static flush(outbox: Outbox): boolean {
    const backlog = backlogs[outbox.to]
    if (backlog === undefined) return false
    const { first } = backlog
    for (let send = first; send !== undefined; send = backlog.first) {
      if (!send.#write()) break
      backlog.first = send.#nextInBacklog
      send.#nextInBacklog = undefined
    }
    if (backlog.first === undefined) {
      backlogs[outbox.to] = undefined
      outbox.congested = false
      congested.delete(outbox)
    }
    return backlog.first !== first
  }

  override poll(): boolean {
    if (this.#header === NONE) Send.flush(this.#outbox)
    if (this.#done || this.#header === NONE) return this.#done
    const state = stateOf(this.#cell)
    if (
      state === RELEASED ||
      (state === SHARED && copyChunks(this.#cell, this.#data, this.bytes, true, this.#outbox.to))
    ) {
      this.#finish()
    }
    return this.#done
  }

  /** As `poll`, also for a receiver that is outside the library. */
  assist(): boolean {
    if (this.bytes > 0 && stateOf(this.#cell) === POSTED)
      claimOffer(this.#outbox, this.#header, this.#cell, this.bytes, this.id, this.tag)
    return this.poll()
  }

  override cancel(): void {
    if (this.#done || (this.#cell !== NONE && leavePosted(this.#cell, CANCELLED) !== POSTED)) return
    this.cancelled = true
    this.#finish()
    wake(me)
  }

  override needs(): Need[] {
    return this.#done ? [] : [{ action: 'send', context: this.#context, peer: this.#dest, tag: this.tag }]
  }

  #write(): boolean {
    if (!this.#done && !this.#data.intact) {
      this.error = transferredAway()
      this.cancel()
    }
    // A cancelled cell still travels, since only its receiver releases it.
    if (this.#done && this.#cell === NONE) return true
    this.#header = write(this.#outbox, this, this.tag, this.#signature, this.#data, this.#cell)
    if (this.#header === NONE) return false
    if (this.#cell === NONE) this.#finish()
    else if (!this.#done) announce(this)
    return true
  }

  #finish(): void {
    this.#done = true
    this.#data.release()
    if (this.#cell === NONE) return
    if (this.#header !== NONE) withdraw(this)
    retireCell(this.#cell)
    if (this.#stage !== undefined) returnStage(this.#stage)
    this.#stage = undefined
  }
}

function announce(send: Send): void {
  send.older = newest
  if (newest === undefined) oldest = send
  else newest.newer = send
  newest = send
}

function withdraw(send: Send): void {
  const { older, newer } = send
  if (older === undefined) oldest = newer
  else older.newer = newer
  if (newer === undefined) newest = older
  else newer.older = older
  send.older = send.newer = undefined
}

/** Each says whether it got anywhere. */
export function flushBacklogs(): boolean {
  let moved = false
  if (congested.size > 0) for (const outbox of congested) if (Send.flush(outbox)) moved = true
  return moved
}

export function assistSends(): boolean {
  let moved = false
  for (let send = oldest, left = SENDS_ASSISTED; send !== undefined && left > 0; ) {
    const { newer } = send
    if (send.assist()) moved = true
    else left--
    send = newer
  }
  return moved
}
