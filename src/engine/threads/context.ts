import { Region } from '../../datatype/region.ts'
import type { Claimed, Context, Engine, Operation, Reader, Receipt } from '../engine.ts'
import { VALUE_SIGNATURE } from '../faults.ts'
import { COMPLETED } from '../operation.ts'
import { Job } from './job-memory.ts'
import type { Message } from './message.ts'
import { blockingReceive, drainAll, Receive } from './receiving.ts'
import { me, words } from './seat.ts'
import { startSend } from './sending.ts'
import { findUnexpected } from './unexpected.ts'
import { wait } from './waiting.ts'

/** Ids come in pairs: a program's context, then its internal twin. The first two pairs are world and self. */
export const WORLD_ID = 0
export const SELF_ID = 2
/** No collective's sequence number is negative. */
const REGROUP_TAG = -2

export class ThreadsContext implements Context {
  readonly engine: Engine
  readonly id: number
  readonly rank: number
  readonly members: readonly number[]
  readonly peers: readonly number[]
  name = ''
  fingerprint = 0
  total = 0
  #internal: ThreadsContext | undefined = undefined

  constructor(engine: Engine, id: number, members: readonly number[], peers: readonly number[] = members) {
    this.engine = engine
    this.id = id
    this.rank = members.indexOf(me)
    this.members = members
    this.peers = peers
  }

  send(data: Region, dest: number, tag: number, synchronous: boolean): void {
    const pending = startSend(this, data, dest, tag, data.signature(data.bytes), synchronous)
    if (pending !== undefined) wait(pending)
  }

  recv(data: Region, source: number, tag: number): Receipt {
    wait(blockingReceive.prepare(this, data, undefined).start(source, tag))
    if (blockingReceive.error !== undefined) throw blockingReceive.error
    return blockingReceive
  }

  sendrecv(send: Region, dest: number, sendTag: number, recv: Region, source: number, recvTag: number): Receipt {
    const pending = startSend(this, send, dest, sendTag, send.signature(send.bytes), false)
    const receipt = this.recv(recv, source, recvTag)
    if (pending !== undefined) wait(pending)
    return receipt
  }

  isend(data: Region, dest: number, tag: number, synchronous: boolean): Operation {
    return startSend(this, data, dest, tag, data.signature(data.bytes), synchronous) ?? COMPLETED
  }

  irecv(data: Region, source: number, tag: number): Operation {
    return new Receive().prepare(this, data, undefined).start(source, tag)
  }

  isendValue(data: Region, dest: number, tag: number): Operation {
    return startSend(this, data, dest, tag, VALUE_SIGNATURE, false) ?? COMPLETED
  }

  irecvValue(reader: Reader, source: number, tag: number, blocking: boolean): Operation {
    return (blocking ? blockingReceive : new Receive()).prepare(this, undefined, reader).start(source, tag)
  }

  probe(source: number, tag: number, blocking: boolean): Receipt | undefined {
    return this.#find(source, tag, blocking, false)
  }

  claim(source: number, tag: number, blocking: boolean): Claimed | undefined {
    const message = this.#find(source, tag, blocking, true)
    if (message === undefined) return undefined
    const irecv = (data: Region): Operation => new Receive().prepare(this, data, undefined).accept(message)
    return { source: message.source, tag: message.tag, bytes: message.bytes, irecv }
  }

  #find(source: number, tag: number, blocking: boolean, taking: boolean): Message | undefined {
    let found = findUnexpected(this.id, source, tag, taking)
    if (found !== undefined) return found
    const poll = (): boolean => {
      if (found === undefined) {
        drainAll()
        found = findUnexpected(this.id, source, tag, taking)
      }
      return found !== undefined
    }
    if (blocking) wait({ poll, needs: () => [{ action: 'probe', context: this, peer: source, tag }] })
    else if (!poll()) this.engine.progress()
    return found
  }

  internal(): ThreadsContext {
    this.#internal ??= new ThreadsContext(this.engine, this.id + 1, this.members, this.peers)
    this.#internal.name = this.name
    return this.#internal
  }

  dup(): Context {
    return this.split(0, 0) as Context
  }

  /** Rank 0 gathers every colour and key, and sends back the table with a fresh id, which disjoint groups share. */
  split(color: number, key: number): Context | undefined {
    const { length: size } = this.members
    const table = new Int32Array(2 * size + 1)
    const whole = new Region().bind(table)
    const rowOf = (rank: number): Region => new Region().slice(whole, 8 * rank, 8)
    const channel = this.internal()
    channel.fingerprint = channel.total = 0
    table.set([color, key], 2 * this.rank)
    if (this.rank === 0) {
      for (let rank = 1; rank < size; rank++) channel.recv(rowOf(rank), rank, REGROUP_TAG)
      table[2 * size] = SELF_ID + 2 + Atomics.add(words, Job.LAST_CONTEXT, 2)
      for (let rank = 1; rank < size; rank++) channel.send(whole, rank, REGROUP_TAG, false)
    } else channel.sendrecv(rowOf(this.rank), 0, REGROUP_TAG, whole, 0, REGROUP_TAG)
    if (color < 0) return undefined
    const ranks = [...this.members.keys()].filter((rank) => table[2 * rank] === color)
    ranks.sort((a, b) => table[2 * a + 1] - table[2 * b + 1])
    return new ThreadsContext(
      this.engine,
      table[2 * size],
      ranks.map((rank) => this.members[rank]),
    )
  }

  splitShared(): Context {
    return this.dup()
  }

  create(ranks: readonly number[]): Context | undefined {
    const key = ranks.indexOf(this.rank)
    return this.split(key < 0 ? -1 : ranks[0], key)
  }

  free(): void {}
}
