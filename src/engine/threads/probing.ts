import type { Region } from '../../datatype/region.ts'
import type { Claimed, Operation, Receipt } from '../engine.ts'
import type { ThreadsContext } from './context.ts'
import type { Message } from './message.ts'
import { postQueue } from './queued.ts'
import { blockingReceive, drainAll, Receive } from './receiving.ts'
import { findUnexpected } from './unexpected.ts'
import { wait } from './waiting.ts'

export function probe(context: ThreadsContext, source: number, tag: number, blocking: boolean): Receipt | undefined {
  const next = context.lane.probe(source, tag, blocking)
  if (next === null && !blocking) return void context.engine.progress()
  return next ?? find(context, source, tag, blocking, false)
}

export function claim(context: ThreadsContext, source: number, tag: number, blocking: boolean): Claimed | undefined {
  const next = context.lane.probe(source, tag, blocking)
  if (next === null && !blocking) return void context.engine.progress()
  const message = next ? context.lane.claim() : find(context, source, tag, blocking, true)
  return message && new Claim(context, message)
}

function find(
  context: ThreadsContext,
  source: number,
  tag: number,
  blocking: boolean,
  taking: boolean,
): Message | undefined {
  let found = findUnexpected(context.id, source, tag, taking)
  if (found !== undefined) return found
  // A drain serves just one queued receive, and the message may lie behind those of many.
  postQueue()
  const poll = (): boolean => {
    if (found === undefined) {
      drainAll()
      found = findUnexpected(context.id, source, tag, taking)
    }
    return found !== undefined
  }
  if (blocking) wait({ poll, needs: () => [{ action: 'probe', context, peer: source, tag }] })
  else if (!poll()) context.engine.progress()
  return found
}

class Claim implements Claimed {
  readonly source: number
  readonly tag: number
  readonly bytes: number
  readonly #context: ThreadsContext
  readonly #message: Message

  constructor(context: ThreadsContext, message: Message) {
    this.source = message.source
    this.tag = message.tag
    this.bytes = message.bytes
    this.#context = context
    this.#message = message
  }

  irecv(data: Region, blocking = false): Operation {
    return (blocking ? blockingReceive : new Receive()).prepare(this.#context, data, undefined).accept(this.#message)
  }
}
