import type { Region } from '../datatype/region.ts'
import type { Context, Fingerprinted, Operation } from '../engine/engine.ts'
import { early, fingerprints, otherCollective } from '../engine/faults.ts'
import type { MpiError } from '../errors.ts'
import type { Settings } from '../mca/settings.ts'
import type { Call, Partition } from './call.ts'
import { type Choice, collFramework, type Runner, type Team } from './component.ts'
import { runnerFor } from './executor.ts'
import { Fingerprint, type Identity } from './fingerprint.ts'
import { stackComponents } from './selection.ts'
import { traced } from './trace.ts'

/** How many distinct calls a communicator remembers the choice and the schedule of. */
const REMEMBERED_CALLS = 64
/** Far below the tags that the sequence comes round to. */
const FIRST_PERSISTENT_TAG = -(2 ** 31)
/** How many of its latest collectives it can name in an error. A power of two. */
const HISTORY = 32
export const UNNAMED = 'another collective'

function teamOf(context: Context, settings: Settings): Team {
  const { sharesMemory, closed, flavour, hosts } = context.engine
  return {
    size: context.members.length,
    settings,
    sharesMemory,
    hosts: hosts && context.members.map((member) => hosts[member]),
    library: context.libraryCollective && { isOpenMpi: flavour === 'openmpi', closed },
    context,
  }
}

function samePartition(a: Partition | undefined, b: Partition | undefined): boolean {
  if (a === undefined || b === undefined) return a === b
  for (let i = 0; i < a.sizes.length; i++) if (a.sizes[i] !== b.sizes[i] || a.offsets[i] !== b.offsets[i]) return false
  return true
}

/** Tells most calls apart, so that a search need not read the blocks of each. */
function hashOf({ bytes, sendBlocks, recvBlocks }: Call): number {
  return mixBlocks(mixBlocks(bytes | 0, sendBlocks), recvBlocks) >> 1
}

function mixBlocks(hash: number, blocks: Partition | undefined): number {
  return blocks === undefined ? hash : blocks.sizes.reduce((mixed, size) => (Math.imul(mixed, 31) + size) | 0, hash)
}

/** A call that has been chosen for, ready to run on any buffers of its sizes. */
export class Prepared implements Call {
  readonly collective: Call['collective']
  readonly root: number
  readonly bytes: number
  readonly sendBytes: number
  readonly recvBytes: number
  readonly sendBlocks: Call['sendBlocks']
  readonly recvBlocks: Call['recvBlocks']
  readonly inPlace: boolean
  readonly reducer: Call['reducer']
  readonly blocking: boolean
  readonly hash: number
  readonly choice: Choice
  readonly runner: Runner

  constructor(call: Call, choose: (call: Call) => Choice, context: Context, settings: Settings) {
    this.collective = call.collective
    this.root = call.root
    this.bytes = call.bytes
    this.sendBytes = call.sendBytes
    this.recvBytes = call.recvBytes
    this.sendBlocks = call.sendBlocks
    this.recvBlocks = call.recvBlocks
    this.inPlace = call.inPlace
    this.reducer = call.reducer
    this.blocking = call.blocking
    this.hash = hashOf(call)
    this.choice = choose(this)
    this.runner = traced(runnerFor(this.choice, this, context), this, this.choice, settings, context)
  }

  is(call: Call): boolean {
    return (
      this.bytes === call.bytes &&
      this.collective === call.collective &&
      this.root === call.root &&
      this.reducer === call.reducer &&
      this.sendBytes === call.sendBytes &&
      this.recvBytes === call.recvBytes &&
      this.inPlace === call.inPlace &&
      this.blocking === call.blocking &&
      samePartition(this.sendBlocks, call.sendBlocks) &&
      samePartition(this.recvBlocks, call.recvBlocks)
    )
  }
}

/** One communicator's collectives: its components, its recent calls, and the sequence that its ranks follow. */
export class Collectives {
  readonly #context: Context
  #settings: Settings
  #choose: ((call: Call) => Choice) | undefined = undefined
  #stackedVersion = -1
  #reconfigured = 0
  /** Most recent first, roughly. */
  #recent: Prepared[] = []
  #sequence = 0
  #persisted = 0
  readonly #history: (Identity | undefined)[] = new Array(HISTORY).fill(undefined)

  constructor(context: Context, settings: Settings) {
    this.#context = context
    this.#settings = settings
  }

  get settings(): Settings {
    return this.#settings
  }

  set settings(settings: Settings) {
    this.#settings = settings
    this.#reconfigured++
  }

  /** Changes whenever an earlier choice may no longer hold. */
  get version(): number {
    return collFramework.version + this.#reconfigured
  }

  /** The tag of the latest collective. */
  get begun(): number {
    return this.#sequence
  }

  /** Local, and without effects. */
  choose(call: Call): Choice {
    return this.#stack()(call)
  }

  prepare(call: Call): Prepared {
    const choose = this.#stack()
    const recent = this.#recent
    const hash = hashOf(call)
    for (let i = 0; i < recent.length; i++) {
      const prepared = recent[i]
      if (prepared.hash !== hash || !prepared.is(call)) continue
      if (i > 3) recent.copyWithin(1, 0, i)[0] = prepared
      return prepared
    }
    const prepared = new Prepared(call, choose, this.#context, this.#settings)
    if (recent.unshift(prepared) > REMEMBERED_CALLS) recent.pop()
    return prepared
  }

  run(prepared: Prepared, send: Region, recv: Region): void {
    prepared.runner.run(send, recv, this.nextTag(prepared))
    this.audit()
  }

  start(prepared: Prepared, send: Region, recv: Region): Operation {
    return (prepared.runner as Required<Runner>).start(send, recv, this.nextTag(prepared))
  }

  /** Gives what starts it. Ranks may start persistent calls in different orders, so each has its own tag for good. */
  persist(prepared: Prepared, send: Region, recv: Region): () => Operation {
    const runner = prepared.runner as Required<Runner>
    const tag = FIRST_PERSISTENT_TAG + (this.#persisted++ % 2 ** 30)
    return runner.persist?.(send, recv) ?? (() => runner.start(send, recv, tag))
  }

  /** The tag of the next collective's messages. */
  nextTag(call: Identity | undefined): number {
    this.#sequence = this.#sequence === this.#context.engine.maxTag ? 0 : this.#sequence + 1
    if (this.#history[this.#sequence & (HISTORY - 1)] !== call) this.#history[this.#sequence & (HISTORY - 1)] = call
    return this.#sequence
  }

  /** Between collectives: throws if a message is here that shows an earlier one to have been mismatched. */
  audit(): void {
    if (early.messages > 0) this.#auditUnasked()
  }

  #auditUnasked(): void {
    for (const message of this.#context.unasked?.() ?? []) {
      const error = this.mismatchWith(message)
      if (error) throw error
    }
  }

  /** What this rank called as the collective with this tag; undefined if it has not come so far, or it is persistent. */
  calledAs(tag: number): string | undefined {
    const age = (this.#sequence - tag) & this.#context.engine.maxTag
    if (tag < 0 || age > 2 ** 30) return undefined
    const call = age < HISTORY ? this.#history[tag & (HISTORY - 1)] : undefined
    return call ? String(new Fingerprint(call)) : UNNAMED
  }

  /** For a message that nothing has received: the error, if this rank has made another call in its sender's place. */
  mismatchWith({ source, tag, fingerprint, total }: Fingerprinted): MpiError | undefined {
    const mine = fingerprint === 0 || early.excused ? undefined : this.calledAs(tag)
    if (mine === undefined) return undefined
    const theirs = fingerprints.describe(fingerprint, total)
    const place = `as collective number ${tag} on ${this.#context.name}`
    return mine === theirs ? undefined : otherCollective(`${mine} ${place}`, source, theirs)
  }

  #stack(): (call: Call) => Choice {
    if (this.#choose === undefined || this.#stackedVersion !== this.version) {
      this.#choose = stackComponents(teamOf(this.#context, this.#settings))
      this.#stackedVersion = this.version
      this.#recent = []
    }
    return this.#choose
  }
}
