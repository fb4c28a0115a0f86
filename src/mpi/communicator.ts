import type { Context } from '../engine/engine.ts'
import { callError, describeValue } from '../errors.ts'
import { warnOnStderr } from '../mca/job.ts'
import type { SettingValue } from '../mca/settings.ts'
import { checkInteger } from './checks.ts'
import { BlockingCollectives, type CollectiveName, type DeferredCollectives, invocationOf } from './collectives.ts'
import { Group, membersOf } from './group.ts'
import { Values } from './values.ts'

/** How a collective call would be carried out, and why. */
export interface Explanation {
  readonly component: string
  readonly algorithm: string
  readonly fanout: number
  readonly segmentSize: number
  /** Whether ranks read each other's arrays directly. */
  readonly direct: boolean
  readonly reason: string
}

export interface Communicator extends DeferredCollectives {}

/** A group of ranks that exchange messages, apart from those of every other communicator (MPI 4.1, chapter 7). */
// biome-ignore lint/suspicious/noUnsafeDeclarationMerging: collectives.ts defines the merged methods
export class Communicator extends BlockingCollectives {
  /** The same kinds of call, for any JavaScript value. */
  readonly values: Values = new Values(this)

  /** What errors, reports and traces call it. Local to this rank. */
  get name(): string {
    return this.context.name
  }

  set name(name: string) {
    this.context.name = String(name)
  }

  /** Its ranks. */
  get group(): Group {
    const { members, engine } = this.context
    return new Group(members, engine.world.rank)
  }

  /** This rank's even share of `n` things: those from `start` up to, but not including, `end`. */
  range(n: number): { start: number; end: number } {
    this.enter('range')
    if (!Number.isSafeInteger(n) || n < 0)
      throw callError('ERR_COUNT', `needs a whole number from 0, but got ${describeValue(n)}.`)
    const edge = (rank: number): number => rank * Math.floor(n / this.size) + Math.min(rank, n % this.size)
    return { start: edge(this.rank), end: edge(this.rank + 1) }
  }

  /** Ends every rank of the job, with this exit status. */
  abort(code = 1): never {
    const { engine } = this.enter('abort')
    checkInteger(code, 'exit status')
    return engine.abort(code)
  }

  /** The same ranks, with messages apart from this communicator's. Collective. */
  dup(): Communicator {
    return this.derive(this.enter('dup').dup(), 'dup()')
  }

  /** One communicator for each colour, ordered by `key` and then by rank. A `null` colour gives `null`. Collective. */
  split(color: number, key?: number): Communicator
  split(color: number | null, key?: number): Communicator | null
  split(color: number | null, key = 0): Communicator | null {
    const context = this.enter('split')
    checkInteger(key, 'key')
    if (color !== null) checkInteger(color, 'colour')
    if (color !== null && color < 0)
      throw callError('ERR_ARG', `got the colour ${color}. Pass one from 0, or null to join none.`)
    const part = context.split(color ?? -1, key)
    return part === undefined ? null : this.derive(part, `split(${color})`)
  }

  /** One communicator for each set of ranks that can share memory. Collective. */
  splitShared(): Communicator {
    return this.derive(this.enter('splitShared').splitShared(), 'splitShared()')
  }

  /** A communicator of the group's ranks, and `null` on the others. Collective. */
  create(group: Group): Communicator | null {
    const context = this.enter('create')
    const ranks = membersOf('create', group).map((member) => context.members.indexOf(member))
    if (ranks.includes(-1))
      throw callError('ERR_GROUP', `got a group with ranks outside ${this.name}. Pass a part of its group.`)
    const part = context.create(ranks)
    return part === undefined ? null : this.derive(part, 'create()')
  }

  /** Gives it up; its requests still complete. Collective. */
  free(): void {
    const context = this.enter('free')
    if (context === context.engine.world || context === context.engine.self) {
      throw callError('ERR_COMM', `cannot free ${this.name}, which lasts as long as the job.`)
    }
    this.freed = true
    context.free()
  }

  [Symbol.dispose](): void {
    if (!this.freed) this.free()
  }

  /** Says how a collective with these arguments would be carried out. Local. */
  explain<C extends CollectiveName>(collective: C, ...args: Parameters<BlockingCollectives[C]>): Explanation {
    const choice = this.collectives.choose(invocationOf(this.enter('explain'), collective, args, true))
    const { component, algorithm, fanout = 0, segmentSize = 0, direct = false, reason } = choice
    return { component, algorithm, fanout, segmentSize, direct, reason }
  }

  /** Changes settings for this communicator and those made from it afterwards. Collective, with the same values. */
  configure(settings: Readonly<Record<string, SettingValue>>): void {
    this.enter('configure')
    this.collectives.settings = this.collectives.settings.with(settings, this.rank === 0 ? warnOnStderr : undefined)
  }

  /** @internal */
  derive(context: Context, how: string): Communicator {
    context.name = `${this.name.length > 60 ? '…' : this.name}.${how}`
    return new Communicator(context, this.collectives.settings)
  }
}
