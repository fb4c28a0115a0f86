import type { Region } from '../datatype/region.ts'
import type { Context, Operation } from '../engine/engine.ts'
import type { Settings } from '../mca/settings.ts'
import type { Call, Partition } from './call.ts'
import { type Choice, collFramework, type Runner, type Team } from './component.ts'
import { runnerFor } from './executor.ts'
import { stackComponents } from './selection.ts'
import { traced } from './trace.ts'

/** How many distinct calls a communicator remembers the choice and the schedule of. */
const REMEMBERED_CALLS = 64
/** Far below the tags that the sequence comes round to. */
const FIRST_PERSISTENT_TAG = -(2 ** 31)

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

  /** Local, and without effects. */
  choose(call: Call): Choice {
    return this.#stack()(call)
  }

  prepare(call: Call): Prepared {
    const choose = this.#stack()
    const recent = this.#recent
    for (let i = 0; i < recent.length; i++) {
      const prepared = recent[i]
      if (!prepared.is(call)) continue
      if (i > 3) recent.copyWithin(1, 0, i)[0] = prepared
      return prepared
    }
    const prepared = new Prepared(call, choose, this.#context, this.#settings)
    if (recent.unshift(prepared) > REMEMBERED_CALLS) recent.pop()
    return prepared
  }

  run(prepared: Prepared, send: Region, recv: Region): void {
    prepared.runner.run(send, recv, this.nextTag())
  }

  start(prepared: Prepared, send: Region, recv: Region): Operation {
    return (prepared.runner as Required<Runner>).start(send, recv, this.nextTag())
  }

  /** Gives what starts it. Ranks may start persistent calls in different orders, so each has its own tag for good. */
  persist(prepared: Prepared, send: Region, recv: Region): () => Operation {
    const runner = prepared.runner as Required<Runner>
    const tag = FIRST_PERSISTENT_TAG + (this.#persisted++ % 2 ** 30)
    return runner.persist?.(send, recv) ?? (() => runner.start(send, recv, tag))
  }

  /** The tag of the next collective's messages. */
  nextTag(): number {
    this.#sequence = this.#sequence === this.#context.engine.maxTag ? 0 : this.#sequence + 1
    return this.#sequence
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
