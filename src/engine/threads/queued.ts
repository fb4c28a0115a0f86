// Most short nonblocking receives get their messages in the order in which they were started, each the very next in
// its ring. So they only stand in a queue, whose first takes its message from the lane, which is cheaper than matching.
//
// They match as if they had been posted. One joins the queue only if no unexpected message could be for it, and the lane
// yields to the posted receives, which are older. The whole queue is posted, in order, before there is a new one of either.
import type { Region } from '../../datatype/region.ts'
import type { MpiError } from '../../errors.ts'
import type { Need, Operation } from '../engine.ts'
import type { ThreadsContext } from './context.ts'
import { inboxes } from './inbox.ts'
import type { Marks, Receive } from './receiving.ts'
import { EAGER_LIMIT, NONE } from './ring.ts'
import { anyUnexpectedFrom } from './unexpected.ts'

const ROOM = 256
const NOT_YET = -1
/** By the time that one is posted, its context may bear the marks of another receive. */
const UNMARKED: Marks = { fingerprint: 0, total: 0, attachment: undefined }

const queue: (QueuedReceive | undefined)[] = new Array(ROOM).fill(undefined)
const ends = { first: 0, length: 0 }

export function anyQueued(): boolean {
  return ends.length > 0
}

/** Gives nothing for a receive that must be posted. */
export function enqueue(context: ThreadsContext, data: Region, source: number, tag: number): Operation | undefined {
  if (data.bytes > EAGER_LIMIT || source < 0 || !context.unmarked || ends.length === ROOM) return undefined
  if (anyUnexpectedFrom(context.peers[source], context.id)) return undefined
  const receive = new QueuedReceive(context, data, source, tag)
  queue[(ends.first + ends.length++) & (ROOM - 1)] = receive
  context.queuedReceives++
  return receive
}

function dequeue(): QueuedReceive {
  const first = queue[ends.first] as QueuedReceive
  queue[ends.first] = undefined
  ends.first = (ends.first + 1) & (ROOM - 1)
  ends.length--
  first.context.queuedReceives--
  return first
}

/** For when a message has come: gives it to the first, or else posts them all. Says whether it was the former. */
export function serveQueue(): boolean {
  if (ends.length > 0 && (queue[ends.first] as QueuedReceive).take()) return true
  postQueue()
  return false
}

export function postQueue(): void {
  while (ends.length > 0) dequeue().post()
}

class QueuedReceive implements Operation {
  source: number
  /** Until it has a message, the tag that it wants. */
  tag: number
  bytes: number = NOT_YET
  error: MpiError | undefined = undefined
  cancelled = false
  readonly context: ThreadsContext
  readonly #data: Region
  #posted: Receive | undefined = undefined

  constructor(context: ThreadsContext, data: Region, source: number, tag: number) {
    this.source = source
    this.tag = tag
    this.context = context
    this.#data = data
  }

  poll(patient = false): boolean {
    while (this.bytes === NOT_YET) {
      if (this.#posted !== undefined) return this.#follow(this.#posted, patient)
      if (inboxes[this.context.peers[this.source]].watch(patient, this.#data.bytes) === NONE) return false
      serveQueue()
    }
    return true
  }

  take(): boolean {
    const { lane, unmarked } = this.context
    if (!unmarked || !this.#data.intact || !lane.takeFirst(this.#data, this.source, this.tag)) return false
    dequeue()
    this.tag = lane.tag
    this.bytes = lane.bytes
    return true
  }

  post(): void {
    this.#posted = this.context.post(this.#data, this.source, this.tag, UNMARKED)
  }

  #follow(posted: Receive, patient: boolean): boolean {
    if (!posted.poll(patient)) return false
    this.source = posted.source
    this.tag = posted.tag
    this.bytes = posted.bytes
    this.error = posted.error
    this.cancelled = posted.cancelled
    return true
  }

  cancel(): void {
    postQueue()
    this.#posted?.cancel()
  }

  needs(): Need[] {
    postQueue()
    return this.#posted?.needs() ?? []
  }
}
