import type { Region } from '../../datatype/region.ts'
import {
  ANY_SOURCE,
  ANY_TAG,
  type Claimed,
  type Context,
  type Engine,
  type Operation,
  type Reader,
  type Receipt,
} from '../engine.ts'
import { VALUE_SIGNATURE } from '../faults.ts'
import { COMPLETED } from '../operation.ts'
import type { Topology } from '../topology.ts'
import type { Contribution, Window } from '../window.ts'
import { ThreadsLane } from './lane.ts'
import type { Message } from './message.ts'
import { claim, probe } from './probing.ts'
import { enqueue, postQueue } from './queued.ts'
import { blockingReceive, type Marks, Receive } from './receiving.ts'
import { meetGroup, shareRows } from './regroup.ts'
import { me } from './seat.ts'
import { startSend } from './sending.ts'
import { findUnexpected } from './unexpected.ts'
import { anyPursued, wait } from './waiting.ts'
import { ThreadsWindow } from './window.ts'

export class ThreadsContext implements Context {
  readonly engine: Engine
  readonly id: number
  readonly rank: number
  readonly members: readonly number[]
  readonly peers: readonly number[]
  name = ''
  topology: Topology | undefined = undefined
  fingerprint = 0
  total = 0
  attachment: Int32Array | undefined = undefined
  /** How many of its receives stand in the queue of queued.ts. */
  queuedReceives = 0
  readonly lane: ThreadsLane = new ThreadsLane(this)
  #internal: ThreadsContext | undefined = undefined

  constructor(engine: Engine, id: number, members: readonly number[], peers: readonly number[] = members) {
    this.engine = engine
    this.id = id
    this.rank = members.indexOf(me)
    this.members = members
    this.peers = peers
  }

  /** Whether its next messages are the program's own, with nothing attached. */
  get unmarked(): boolean {
    return this.fingerprint === 0 && this.attachment === undefined
  }

  send(data: Region, dest: number, tag: number, synchronous: boolean): void {
    const pending = startSend(this, data, dest, tag, data.signature(data.bytes), synchronous)
    if (pending !== undefined) wait(pending)
  }

  recv(data: Region, source: number, tag: number): Receipt {
    if (this.lane.takeInto(data, source, tag, true)) return this.lane
    wait(blockingReceive.prepare(this, data, undefined).start(source, tag))
    if (blockingReceive.error !== undefined) throw blockingReceive.error
    return blockingReceive
  }

  sendrecv(send: Region, dest: number, sendTag: number, recv: Region, source: number, recvTag: number): Receipt {
    const pending = startSend(this, send, dest, sendTag, send.signature(send.bytes), false)
    try {
      return this.recv(recv, source, recvTag)
    } finally {
      // Even after a failed receive, since the program may catch the error and reuse the buffer.
      if (pending !== undefined) wait(pending)
    }
  }

  isend(data: Region, dest: number, tag: number, synchronous: boolean): Operation {
    return startSend(this, data, dest, tag, data.signature(data.bytes), synchronous) ?? COMPLETED
  }

  irecv(data: Region, source: number, tag: number): Operation {
    const queued = enqueue(this, data, source, tag)
    if (queued !== undefined) return queued
    postQueue()
    return this.post(data, source, tag, this)
  }

  post(data: Region, source: number, tag: number, marks: Marks): Receive {
    return new Receive().prepare(this, data, undefined, marks).start(source, tag)
  }

  isendValue(data: Region, dest: number, tag: number, _blocking?: boolean, synchronous = false): Operation {
    return startSend(this, data, dest, tag, VALUE_SIGNATURE, synchronous) ?? COMPLETED
  }

  irecvValue(reader: Reader, source: number, tag: number, blocking: boolean): Operation {
    if (!blocking) postQueue()
    return (blocking ? blockingReceive : new Receive()).prepare(this, undefined, reader).start(source, tag)
  }

  probe(source: number, tag: number, blocking: boolean): Receipt | undefined {
    return probe(this, source, tag, blocking)
  }

  claim(source: number, tag: number, blocking: boolean): Claimed | undefined {
    return claim(this, source, tag, blocking)
  }

  unasked(): Message[] {
    const id = this.id + 1
    if (anyPursued() || findUnexpected(id, ANY_SOURCE, ANY_TAG, false) === undefined) return []
    return this.peers.flatMap((_, source) => findUnexpected(id, source, ANY_TAG, false) ?? [])
  }

  internal(): ThreadsContext {
    this.#internal ??= new ThreadsContext(this.engine, this.id + 1, this.members, this.peers)
    this.#internal.name = this.name
    return this.#internal
  }

  dup(): Context {
    return new ThreadsContext(this.engine, shareRows(this.#everyone(), []).id, this.members, this.peers)
  }

  /** Disjoint groups share the fresh id. */
  split(color: number, key: number): Context | undefined {
    const { table, id } = shareRows(this, [color, key])
    if (color < 0) return undefined
    const ranks = [...this.members.keys()].filter((rank) => table[2 * rank] === color)
    ranks.sort((a, b) => table[2 * a + 1] - table[2 * b + 1])
    return new ThreadsContext(
      this.engine,
      id,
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

  arrange(): Context {
    return this.dup()
  }

  subgrid(_keep: readonly boolean[], color: number): Context {
    return this.split(color, 0) as Context
  }

  createIntercomm(leader: number, bridge: Context | undefined, remoteLeader: number, tag: number): Context {
    const { id, peers } = meetGroup(this, leader, bridge, remoteLeader, tag)
    return new ThreadsContext(this.engine, id, this.members, peers)
  }

  createWindow(own: Contribution): Window {
    return new ThreadsWindow(this, own)
  }

  merge(high: boolean): Context {
    return this.#everyone().split(0, Number(high)) as Context
  }

  /** Both groups of an intercommunicator, in an order that they agree on. It serves only to make new contexts. */
  #everyone(): ThreadsContext {
    const { members, peers } = this
    if (peers === members) return this
    const both = members[0] < peers[0] ? [...members, ...peers] : [...peers, ...members]
    return Object.assign(new ThreadsContext(this.engine, this.id, both), { name: this.name })
  }

  free(): void {}
}
