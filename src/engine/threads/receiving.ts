import { BYTES } from '../../datatype/element.ts'
import type { Region } from '../../datatype/region.ts'
import type { MpiError } from '../../errors.ts'
import { jobSettings } from '../../mca/settings.ts'
import { ANY_SOURCE, ANY_TAG, type Need, type Operation, type Reader } from '../engine.ts'
import { transferredAway } from '../faults.ts'
import { copyChunks, RELEASED, SHARED, setState, sourceOf, stateOf } from './cells.ts'
import type { ThreadsContext } from './context.ts'
import { disagreement } from './disagreement.ts'
import { type Inbox, inboxes, visitRung } from './inbox.ts'
import { Cell } from './job-memory.ts'
import type { Entry } from './match-table.ts'
import { Message } from './message.ts'
import { freeOffer, makeOffer, revokeOffer } from './offers.ts'
import { anyPosted, firstPosted, hasRival, matches, post, unpost } from './posted.ts'
import { anyQueued, serveQueue } from './queued.ts'
import { EAGER_LIMIT, NONE } from './ring.ts'
import { doubles, me, wake } from './seat.ts'
import { shareLimit } from './settings.ts'
import { isFine, isStaged } from './staging.ts'
import { fileUnexpected, findUnexpected } from './unexpected.ts'

/** A rank reads no more than this from one ring at a time, so that a flood cannot hold it there. */
const BATCH = 2048
const SHARE_LIMIT = jobSettings.get(shareLimit)
/** Runs this long are copied as plain arrays are. */
const DENSE_RUN_BYTES = 64 * 1024

/** Receives whose message both sides are copying. */
const copying = new Set<Receive>()

/** What a receive expects besides data: a collective's fingerprint and total, or a tool's attachment. */
export type Marks = Pick<ThreadsContext, 'fingerprint' | 'total' | 'attachment'>

export class Receive implements Operation, Entry<Receive> {
  source: number = ANY_SOURCE
  tag: number = ANY_TAG
  bytes = 0
  error: MpiError | undefined = undefined
  cancelled = false
  context: ThreadsContext | undefined = undefined
  /** Where a buffer goes, or who takes a value. */
  data: Region | undefined = undefined
  reader: Reader | undefined = undefined
  fingerprint = 0
  total = 0
  attachment: Int32Array | undefined = undefined
  /** While it waits for a message, `source` and `tag` hold its pattern. */
  waiting = false
  /** Its place among the posted ones. */
  order = 0
  contextId = 0
  next: Receive | undefined = undefined
  previous: Receive | undefined = undefined
  #offer: number = NONE
  /** While it is copying: the cell, and the sender's world rank. */
  #cell: number = NONE
  #from = 0

  prepare(context: ThreadsContext, data: Region | undefined, reader: Reader | undefined, marks: Marks = context): this {
    this.context = context
    this.contextId = context.id
    this.data = data
    this.reader = reader
    this.fingerprint = marks.fingerprint
    this.total = marks.total
    this.attachment = marks.attachment
    this.error = undefined
    return this
  }

  /** Takes a message that has already arrived, or else starts waiting for one. */
  start(source: number, tag: number): this {
    const context = this.context as ThreadsContext
    const message = findUnexpected(context.id, source, tag, true)
    if (message !== undefined) return this.accept(message)
    this.source = source
    this.tag = tag
    this.waiting = true
    if (this !== blockingReceive) this.#post(context)
    return this
  }

  #post(context: ThreadsContext): void {
    if (this.data !== undefined && this.data.bytes > EAGER_LIMIT) this.#tryOffering(context, this.data)
    post(this)
  }

  #tryOffering({ id, peers }: ThreadsContext, data: Region): void {
    const { source, tag } = this
    if (source === ANY_SOURCE || this.fingerprint !== 0 || hasRival(id, source, tag)) return
    this.#offer = makeOffer(peers[source], id, tag, data)
  }

  #stopWaiting(): void {
    if (this.waiting && this !== blockingReceive) unpost(this)
    if (this.#offer !== NONE) freeOffer(this.#offer)
    this.waiting = false
    this.#offer = NONE
  }

  /** Receives a message that has been taken. */
  accept(message: Message): this {
    const claimed = this.#offer !== NONE && !revokeOffer(this.#offer)
    const { data } = this
    const { bytes } = message
    this.#stopWaiting()
    this.source = message.source
    this.tag = message.tag
    this.bytes = bytes
    if (this.attachment !== undefined) message.readAttachment(this.attachment)
    if (!agreesPlainly(this, message)) this.error = disagreement(this, message)
    if (this !== blockingReceive && data?.intact === false) this.error = transferredAway()
    if (message.cell !== NONE && (claimed || this.#mayShare(message))) {
      this.#share(message, claimed)
      return this
    }
    if (this.error === undefined) {
      if (data !== undefined) message.read(data, 0, bytes)
      else this.#read(message)
    }
    message.release()
    return this
  }

  #mayShare({ cell, bytes }: Message): boolean {
    const { data } = this
    if (data === undefined || this.error !== undefined) return false
    return isWorthSharing(data, bytes, cell) && !isStaged(cell) && !isFine(data)
  }

  #read(message: Message): void {
    try {
      this.reader?.(message)
    } catch (error) {
      this.error = error as MpiError
    }
  }

  #share({ cell, from }: Message, claimed: boolean): void {
    if (!claimed) {
      this.data?.describe(doubles, (cell >> 1) + Cell.TARGET_F64)
      setState(cell, SHARED, from)
    }
    this.#cell = cell
    this.#from = from
    copying.add(this)
  }

  poll(patient = false): boolean {
    if (this.waiting) {
      if (this.source === ANY_SOURCE) drainAll()
      else {
        const inbox = inboxes[(this.context as ThreadsContext).peers[this.source]]
        if (inbox.watch(patient) !== NONE) drain(inbox, this)
      }
      if (this.waiting) return false
    }
    const cell = this.#cell
    if (cell === NONE) return true
    if (stateOf(cell) !== SHARED || !copyChunks(cell, this.data as Region, this.bytes, false, this.#from)) return false
    setState(cell, RELEASED, this.#from)
    this.#cell = NONE
    copying.delete(this)
    return true
  }

  cancel(): void {
    if (!this.waiting || (this.#offer !== NONE && !revokeOffer(this.#offer))) return
    this.#stopWaiting()
    this.cancelled = true
    this.source = ANY_SOURCE
    this.tag = ANY_TAG
    wake(me)
  }

  needs(): Need[] {
    const context = this.context as ThreadsContext
    return this.waiting ? [{ action: 'receive', context, peer: this.source, tag: this.tag }] : []
  }
}

/** Serves every blocking call in turn. It is the newest receive, so it matches last and need not be posted. */
export const blockingReceive: Receive = new Receive()

/** A second core helps once the data is beyond the cache, as data with gaps in it is much sooner. */
function isWorthSharing(data: Region, bytes: number, cell: number): boolean {
  if (bytes >= SHARE_LIMIT || bytes < SHARE_LIMIT / 2) return bytes >= SHARE_LIMIT
  const { layout, plan } = data
  if (plan === undefined || layout === undefined) return sourceOf(cell, bytes).plan !== undefined
  return layout.bytes < DENSE_RUN_BYTES * layout.place.shape.runs
}

/** The common case, in few enough steps to be inlined. */
function agreesPlainly({ data, fingerprint, total }: Receive, message: Message): boolean {
  return (
    data !== undefined &&
    (message.signature === data.kind || message.signature === BYTES) &&
    (data.layout === undefined || data.layout.item.uniform) &&
    message.fingerprint === fingerprint &&
    message.total === total &&
    (fingerprint === 0 ? message.bytes <= data.bytes : message.bytes === data.bytes)
  )
}

function receiverOf({ context, source, tag }: Message): Receive | undefined {
  const last = blockingReceive
  return firstPosted(context, source, tag) ?? (last.waiting && matches(last, context, source, tag) ? last : undefined)
}

const arrived = new Message()

/** Matches a ring's messages until `goal` has one: those behind it are cheaper to receive where they are. */
function drain(inbox: Inbox, goal: Receive): boolean {
  let header = inbox.peek()
  if (header === NONE) return false
  if (serveQueue()) return true
  for (let left = BATCH; header !== NONE && left > 0; header = inbox.peek(), left--) {
    const receive = receiverOf(arrived.decode(header, inbox.from))
    if (receive === undefined) fileUnexpected(new Message().decode(header, inbox.from).keep())
    else if (arrived.take()) receive.accept(arrived)
    inbox.consume(header)
    if (receive === goal) break
  }
  return true
}

function drainForAnyone(inbox: Inbox): boolean {
  return drain(inbox, blockingReceive)
}

export function drainAll(): boolean {
  return visitRung(drainForAnyone)
}

/**
 * Says whether it got anywhere. Rings that no posted receive could want are read only if `thorough`, since a message
 * that leaves its ring before its receive is posted must be copied twice.
 */
export function advanceReceives(thorough: boolean): boolean {
  let moved = (thorough || anyPosted() || anyQueued()) && drainAll()
  if (copying.size > 0) for (const receive of copying) if (receive.poll()) moved = true
  return moved
}
