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
import type { LibraryCall, LibraryRunner } from '../library.ts'
import { COMPLETED } from '../operation.ts'
import { ThreadsWindow } from '../threads/window.ts'
import type { Topology } from '../topology.ts'
import type { Contribution, Window } from '../window.ts'
import { LibraryCollective } from './collectives.ts'
import { freeGroup, groupOf, groupOfWorldRanks, remoteGroupOf, worldRanks } from './groups.ts'
import {
  answered,
  bind,
  bindTransfer,
  byReference,
  check,
  commRank,
  created,
  type Handle,
  handleArray,
  MPI,
  OUT,
  OUT_INT,
  outHandle,
} from './libmpi.ts'
import type { NativeOperation } from './operation.ts'
import { GUARDED_BYTES, OVERRUNS } from './overrun.ts'
import { finish, iprobe, mayBlock, wait } from './progress.ts'
import { SelfSends } from './self-sends.ts'
import { readStatus, STATUS } from './status.ts'
import { arrange, subgrid } from './topology.ts'
import { endReceive, irecv, Receive, Send } from './transfers.ts'
import { PostedValue, ProbedValue } from './values.ts'
import { NativeWindow } from './window.ts'
import { RECEIVE_SHELF, SEND_SHELF, Wire } from './wire.ts'

const send = bindTransfer('Send', 'pih iih')
const ssend = bindTransfer('Ssend', 'pih iih')
const isend = bind('Isend', 'aih iih a')
const issend = bind('Issend', 'aih iih a')
const recv = bindTransfer('Recv', 'pih iih a')
const sendrecv = bind('Sendrecv', 'pih ii pih ii ha')
const probe = bind('Probe', 'iih a')
const mprobe = bind('Mprobe', 'iih aa')
const improbe = bind('Improbe', 'iih aaa')
const imrecv = bind('Imrecv', 'pih pp')
const commDup = bind('Comm_dup', 'hp')
const commSplit = bind('Comm_split', 'hii p')
const commSplitType = bind('Comm_split_type', 'hiih p')
const commCreate = bind('Comm_create', 'hh p')
const intercommCreate = bind('Intercomm_create', 'hi hii p')
const intercommMerge = bind('Intercomm_merge', 'hi p')
const commFree = bind('Comm_free', 'p')

// Blocking calls share these.
const outgoing = new Wire(SEND_SHELF)
const incoming = new Wire(RECEIVE_SHELF)
const receipt = { source: 0, tag: 0, bytes: 0 }

const sourceOf = (source: number): number => (source === ANY_SOURCE ? MPI.ANY_SOURCE : source)
const tagOf = (tag: number): number => (tag === ANY_TAG ? MPI.ANY_TAG : tag)

/** A long array is kept from an overrun by learning the message's size first. */
const needsProbe = ({ bytes }: Region): boolean => OVERRUNS && bytes > GUARDED_BYTES

/** A communicator of the library's. Each call is the library's call of the same name, and nothing more is sent. */
export class NativeContext implements Context {
  readonly engine: Engine
  readonly handle: Handle
  readonly rank: number
  readonly members: readonly number[]
  readonly peers: readonly number[]
  name = ''
  topology: Topology | undefined = undefined
  fingerprint = 0
  total = 0
  #internal: NativeContext | undefined = undefined
  readonly #selfSends = new SelfSends(this)

  constructor(engine: Engine, handle: Handle, members = worldRanks(groupOf(handle)), peers = members) {
    this.engine = engine
    this.handle = handle
    this.rank = answered(commRank(handle, OUT_INT))
    this.members = members
    this.peers = peers
  }

  send(data: Region, dest: number, tag: number, synchronous: boolean): void {
    if (!mayBlock() || this.#isSelf(dest)) {
      finish(this.isend(data, dest, tag, synchronous))
      return
    }
    const { pointer, count, type } = outgoing.open(data).fill(data)
    const code = (synchronous ? ssend : send)(pointer)(pointer, count, type, dest, tag, this.handle)
    outgoing.close()
    check(code)
  }

  recv(data: Region, source: number, tag: number): Receipt {
    if (needsProbe(data)) return finish((this.claim(source, tag, true) as Claimed).irecv(data))
    if (!mayBlock()) return finish(this.irecv(data, source, tag))
    const { pointer, count, type } = incoming.openToReceive(data)
    const code = recv(pointer)(pointer, count, type, sourceOf(source), tagOf(tag), this.handle, STATUS)
    return endReceive(code, incoming, data, receipt, this.#internal !== this)
  }

  sendrecv(sent: Region, dest: number, sendTag: number, received: Region, source: number, recvTag: number): Receipt {
    if (!mayBlock() || this.#isSelf(dest) || needsProbe(received)) {
      const sending = this.isend(sent, dest, sendTag, false)
      try {
        return this.recv(received, source, recvTag)
      } finally {
        finish(sending)
      }
    }
    const s = outgoing.open(sent).fill(sent)
    const r = incoming.openToReceive(received)
    // biome-ignore format: a line for each side
    const code = sendrecv(
      s.pointer, s.count, s.type, dest, sendTag,
      r.pointer, r.count, r.type, sourceOf(source), tagOf(recvTag),
      this.handle, STATUS,
    )
    s.close()
    return endReceive(code, r, received, receipt, this.#internal !== this)
  }

  isend(data: Region, dest: number, tag: number, synchronous: boolean): NativeOperation {
    const operation = this.#isSelf(dest) ? this.#selfSends.add(data, tag) : new Send(data)
    const { pointer, count, type } = operation.wire
    return operation.follow(created((synchronous ? issend : isend)(pointer, count, type, dest, tag, this.handle, OUT)))
  }

  irecv(data: Region, source: number, tag: number): Operation {
    const operation = new Receive(data, this.#internal !== this)
    const { pointer, count, type } = operation.wire
    return operation.follow(created(irecv(pointer, count, type, sourceOf(source), tagOf(tag), this.handle, OUT)))
  }

  isendValue(data: Region, dest: number, tag: number, blocking = false, synchronous = false): Operation {
    if (!blocking) return this.isend(data, dest, tag, synchronous)
    this.send(data, dest, tag, synchronous)
    return COMPLETED
  }

  irecvValue(reader: Reader, source: number, tag: number, blocking: boolean): Operation {
    if (!blocking) return new PostedValue(reader, sourceOf(source), tagOf(tag), this.handle)
    this.#match(source, tag, true)
    return new ProbedValue(reader, outHandle())
  }

  probe(source: number, tag: number, blocking: boolean): Receipt | undefined {
    const poll = (): boolean => answered(iprobe(sourceOf(source), tagOf(tag), this.handle, OUT_INT, STATUS)) !== 0
    if (blocking && mayBlock()) check(probe(sourceOf(source), tagOf(tag), this.handle, STATUS))
    else if (blocking) wait({ poll })
    else if (!poll()) return undefined
    return readStatus({ ...receipt })
  }

  claim(source: number, tag: number, blocking: boolean): Claimed | undefined {
    if (!this.#match(source, tag, blocking)) return undefined
    const message = outHandle()
    const found = readStatus({ ...receipt })
    const receive = (data: Region): Operation => {
      const operation = new Receive(data, this.#internal !== this, found.bytes)
      const { pointer, count, type } = operation.wire
      return operation.follow(created(imrecv(pointer, count, type, handleArray([message]), OUT)))
    }
    return { ...found, irecv: receive }
  }

  /** A matched probe, which leaves its message at `OUT` and its status at `STATUS`. */
  #match(source: number, tag: number, blocking: boolean): boolean {
    if (!blocking) return answered(improbe(sourceOf(source), tagOf(tag), this.handle, OUT_INT, OUT, STATUS)) !== 0
    if (mayBlock()) check(mprobe(sourceOf(source), tagOf(tag), this.handle, OUT, STATUS))
    else wait({ poll: () => this.#match(source, tag, false) })
    return true
  }

  #isSelf(dest: number): boolean {
    return dest === this.rank && this.peers === this.members
  }

  libraryCollective(call: LibraryCall): LibraryRunner {
    return new LibraryCollective(this, call)
  }

  internal(): Context {
    if (this.#internal === undefined) {
      this.#internal = this.dup()
      this.#internal.#internal = this.#internal
    }
    return this.#internal
  }

  dup(): NativeContext {
    return new NativeContext(this.engine, created(commDup(this.handle, OUT)), this.members, this.peers)
  }

  split(color: number, key: number): Context | undefined {
    return this.#child(commSplit(this.handle, color < 0 ? MPI.UNDEFINED : color, key, OUT))
  }

  splitShared(): Context {
    return this.#child(commSplitType(this.handle, MPI.COMM_TYPE_SHARED, this.rank, MPI.INFO_NULL, OUT)) as Context
  }

  create(ranks: readonly number[]): Context | undefined {
    const part = groupOfWorldRanks(ranks.map((rank) => this.members[rank]))
    const child = this.#child(commCreate(this.handle, part, OUT))
    if (ranks.length > 0) freeGroup(part)
    return child
  }

  arrange(topology: Topology): Context {
    // In Open MPI a graph made from a grid is marked as both, and its neighbourhood calls then fail.
    if (this.topology !== undefined && this.engine.closed) {
      const plain = this.split(0, 0) as Context
      const arranged = plain.arrange(topology)
      plain.free()
      return arranged
    }
    return new NativeContext(this.engine, arrange(this.handle, topology), this.members)
  }

  subgrid(keep: readonly boolean[]): Context {
    return new NativeContext(this.engine, subgrid(this.handle, keep))
  }

  createIntercomm(leader: number, bridge: Context | undefined, remoteLeader: number, tag: number): Context {
    const { handle: meeting } = (bridge ?? this) as NativeContext
    const handle = created(intercommCreate(this.handle, leader, meeting, remoteLeader, tag, OUT))
    return new NativeContext(this.engine, handle, this.members, worldRanks(remoteGroupOf(handle)))
  }

  createWindow(own: Contribution): Window {
    // One rank needs no library, and Open MPI 4 may have no component for it.
    return this.members.length === 1 ? new ThreadsWindow(this, own) : new NativeWindow(this, own)
  }

  merge(high: boolean): Context {
    return this.#child(intercommMerge(this.handle, Number(high), OUT)) as Context
  }

  #child(code: number): NativeContext | undefined {
    const handle = created(code)
    return handle === MPI.COMM_NULL ? undefined : new NativeContext(this.engine, handle)
  }

  free(): void {
    if (this.#internal !== this) this.#internal?.free()
    check(commFree(byReference(this.handle)))
  }
}
