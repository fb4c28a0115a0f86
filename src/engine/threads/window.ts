// An access is a load or a store in the target's own array, and is complete when it returns. Fences and the four
// calls between groups are empty messages on a context of the window's own.
import { ELEMENTS, kindOf, type TypedArray } from '../../datatype/element.ts'
import { addressOf } from '../../datatype/libc.ts'
import { arrayAt } from '../../datatype/memory.ts'
import { Region } from '../../datatype/region.ts'
import { callError } from '../../errors.ts'
import { NO_OP } from '../../op/op.ts'
import type { Reducer } from '../../op/reducer.ts'
import type { Context, Operation } from '../engine.ts'
import { COMPLETED } from '../operation.ts'
import {
  type Access,
  type Contribution,
  type DirectPart,
  type Lock,
  type Part,
  WINDOW_PREFIX,
  type Window,
} from '../window.ts'
import { shareRows } from './regroup.ts'
import { CROWDED } from './seat.ts'
import { allocate, allocateShared } from './shared-memory.ts'
import { Desk, ownDesk } from './window-desk.ts'
import { Locks, lockWordsFor } from './window-locks.ts'
import { Pace } from './window-pace.ts'
import { ThreadsPart } from './window-part.ts'

const FENCE = 0
const POST = 1
const COMPLETE = 2
const FREE = 3
const NO_DATA = new Region()

const WORD_KIND = kindOf(new Int32Array(0))

/** Peers have these windows' addresses. One leaves only once every rank has called `free`. */
const exposed = new Set<ThreadsWindow>()

function allocateOwn({ kind, bytes }: Part): TypedArray {
  const memory = allocate(ArrayBuffer, bytes)
  if (memory === null) throw callError('ERR_NO_MEM', `cannot allocate ${bytes} bytes. Ask for a shorter array.`)
  return new ELEMENTS[kind].Type(memory)
}

export class ThreadsWindow implements Window {
  readonly array: TypedArray
  readonly parts: readonly ThreadsPart[]
  direct: readonly DirectPart[] | undefined
  readonly #channel: Context
  readonly #shared: readonly TypedArray[]
  readonly #lockWords: Int32Array
  readonly #pace: Pace

  constructor(context: Context, own: Contribution) {
    const channel = context.dup()
    const words = lockWordsFor(context.members.length)
    channel.name = WINDOW_PREFIX + context.name
    this.#channel = channel
    this.#pace = new Pace(context.engine)
    this.#shared = own.shared ? allocateShared(channel, own) : []
    this.array = own.array ?? this.#shared[context.rank] ?? allocateOwn(own)
    this.#lockWords = new Int32Array(words)
    exposed.add(this)
    const row = [own.kind, own.bytes, addressOf(this.array), addressOf(this.#lockWords), ownDesk.address]
    const { table } = shareRows(channel, row)
    this.direct = this.parts = context.members.map((_, rank) => {
      const [kind, bytes, address, lockAddress, deskAddress] = table.subarray(rank * row.length)
      const locks = new Locks(arrayAt(WORD_KIND, lockAddress, words) as Int32Array, channel, rank)
      const desk = CROWDED || rank === context.rank ? undefined : Desk.at(deskAddress)
      return new ThreadsPart(kind | 0, address, bytes, locks, desk, this.#pace)
    })
  }

  arrayOf(rank: number): TypedArray {
    return this.#shared[rank]
  }

  put(data: Region, access: Access): Operation {
    this.parts[access.target].write(data, access)
    return COMPLETED
  }

  get(data: Region, access: Access): Operation {
    this.parts[access.target].read(data, access)
    if (access.requested) this.#pace.tick()
    return COMPLETED
  }

  accumulate(data: Region, result: Region | undefined, access: Access, reducer: Reducer): Operation {
    const part = this.parts[access.target]
    part.locks.guard()
    try {
      if (result !== undefined) part.read(result, access)
      if (reducer.op !== NO_OP) part.combine(data, access, reducer)
    } finally {
      part.locks.unguard()
    }
    if (result !== undefined) this.#pace.tick()
    return COMPLETED
  }

  fetchAndOp(data: Region, result: Region, access: Access, reducer: Reducer): void {
    this.accumulate(data, result, access, reducer)
  }

  compareAndSwap(expected: Region, replacement: Region, result: Region, access: Access): void {
    const [wanted, given, old] = [expected, replacement, result].map(({ array }) => array as TypedArray)
    old[0] = this.parts[access.target].compareAndSwap(wanted[0], given[0], access.offset)
  }

  fence(): void {
    this.#barrier(FENCE)
  }

  lock(target: number, lock: Lock): void {
    this.parts[target].locks.lock(lock)
  }

  unlock(target: number, lock: Lock): void {
    this.parts[target].locks.unlock(lock)
    this.#pace.tick()
  }

  /** In rank order, so that two such calls never wait for each other. */
  lockAll(): void {
    for (const { locks } of this.parts) locks.lock('shared')
  }

  unlockAll(): void {
    for (const { locks } of this.parts) locks.unlock('shared')
    this.#pace.tick()
  }

  flush(_target: number | undefined, local: boolean): void {
    if (local) this.#pace.tick()
    else this.sync()
  }

  /** Any atomic store orders the loads and stores around it. */
  sync(): void {
    Atomics.store(this.#lockWords, 0, 0)
    this.#pace.tick()
  }

  post(origins: readonly number[]): void {
    for (const origin of origins) this.#channel.isend(NO_DATA, origin, POST, false)
  }

  start(targets: readonly number[]): void {
    for (const target of targets) this.#channel.recv(NO_DATA, target, POST)
  }

  complete(targets: readonly number[]): void {
    for (const target of targets) this.#channel.isend(NO_DATA, target, COMPLETE, false)
  }

  wait(origins: readonly number[], blocking: boolean): boolean {
    if (!blocking && !origins.every((origin) => this.#channel.probe(origin, COMPLETE, false))) return false
    for (const origin of origins) this.#channel.recv(NO_DATA, origin, COMPLETE)
    return true
  }

  free(): void {
    this.#barrier(FREE)
    this.#channel.free()
    exposed.delete(this)
  }

  #barrier(tag: number): void {
    const { rank, members } = this.#channel
    const size = members.length
    for (let distance = 1; distance < size; distance *= 2) {
      this.#channel.sendrecv(NO_DATA, (rank + distance) % size, tag, NO_DATA, (rank + size - distance) % size, tag)
    }
  }
}
