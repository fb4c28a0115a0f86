// Runs schedules, as blocking calls and as operations in flight.
import { copy, Region } from '../datatype/region.ts'
import type { Context, Need, Operation } from '../engine/engine.ts'
import { COMPLETED, Completed } from '../engine/operation.ts'
import { MpiError } from '../errors.ts'
import type { Reducer } from '../op/reducer.ts'
import type { Call } from './call.ts'
import { type Choice, type Runner, scheduleOf } from './component.ts'
import { Fingerprint } from './fingerprint.ts'
import type { Area, Piece, Schedule, Step } from './schedule.ts'
import { Scratch } from './scratch.ts'

const AREAS: readonly Area[] = ['send', 'recv', 'scratch']
const SEND = 0
const RECEIVE = 1
const COPY = 2
const REDUCE = 3

/** A step with one shape for every action, and areas as indices. */
class Instruction {
  readonly action: number
  readonly peer: number
  readonly bytes: number
  readonly toArea: number
  readonly toOffset: number
  readonly leftArea: number
  readonly leftOffset: number
  readonly rightArea: number
  readonly rightOffset: number

  constructor(step: Step) {
    const to: Piece = 'piece' in step ? step.piece : step.to
    const left = 'left' in step ? step.left : 'from' in step ? step.from : to
    const right = 'right' in step ? step.right : to
    this.action = { send: SEND, receive: RECEIVE, copy: COPY, reduce: REDUCE }[step.action]
    this.peer = 'peer' in step ? step.peer : 0
    this.bytes = step.action === 'copy' ? left.bytes : to.bytes
    this.toArea = AREAS.indexOf(to.area)
    this.toOffset = to.offset
    this.leftArea = AREAS.indexOf(left.area)
    this.leftOffset = left.offset
    this.rightArea = AREAS.indexOf(right.area)
    this.rightOffset = right.offset
  }
}

interface Round {
  readonly started: readonly Instruction[]
  /** Receives that a blocking call makes last, one after another, which needs no request. */
  readonly awaited: readonly Instruction[]
}

interface Program {
  readonly channel: Context
  readonly fingerprint: Fingerprint
  readonly reducer: Reducer | undefined
  readonly rounds: readonly Round[]
  readonly scratchBytes: number
}

const NO_SCRATCH = new Region()

/** One pass through a schedule. */
class Execution extends Completed {
  readonly #program: Program
  readonly #areas: Region[] = [NO_SCRATCH, NO_SCRATCH, NO_SCRATCH]
  readonly #piece = new Region()
  readonly #pending: Operation[] = []
  #scratch: Scratch | undefined = undefined
  #round = 0

  constructor(program: Program) {
    super()
    this.#program = program
  }

  begin(send: Region, recv: Region, tag: number): this {
    const { scratchBytes } = this.#program
    this.#scratch = scratchBytes > 0 ? Scratch.borrow(scratchBytes) : undefined
    this.#areas[0] = send
    this.#areas[1] = recv
    this.#areas[2] = this.#scratch?.as((recv.bytes > 0 ? recv : send).kind) ?? NO_SCRATCH
    this.tag = tag
    this.error = undefined
    this.#round = 0
    return this
  }

  override poll(): boolean {
    const { rounds, channel } = this.#program
    const pending = this.#pending
    try {
      for (;;) {
        // A failed transfer ends the schedule, even if others, which may never be matched, are still open.
        let open = 0
        for (let i = 0; i < pending.length; i++) {
          const operation = pending[i]
          if (!operation.poll()) pending[open++] = operation
          else if (operation.error !== undefined) throw operation.error
        }
        while (pending.length > open) pending.pop()
        if (open > 0) return false
        if (this.#round >= rounds.length) break
        const { started, awaited } = rounds[this.#round++]
        this.#program.fingerprint.mark(channel)
        for (let i = 0; i < started.length; i++) this.#start(started[i])
        for (let i = 0; i < awaited.length; i++) {
          const { toArea, toOffset, bytes, peer } = awaited[i]
          // While it blocked, a nonblocking collective may have marked the channel.
          if (i > 0) this.#program.fingerprint.mark(channel)
          channel.recv(this.#piece.slice(this.#areas[toArea], toOffset, bytes), peer, this.tag)
        }
      }
      this.#scratch?.giveBack()
    } catch (error) {
      this.error = error as MpiError
      this.#round = rounds.length
      for (const operation of pending.splice(0)) operation.cancel()
    }
    this.#scratch = undefined
    this.#areas[2] = NO_SCRATCH
    this.#piece.release()
    return true
  }

  /** Runs to the end. Its polls block, so they cannot be the wait loop's. */
  runBlocking(): void {
    while (!this.poll()) this.#program.channel.engine.wait(this.#pending[0])
    if (this.error !== undefined) throw this.error
  }

  override needs(): Need[] {
    return this.#pending.flatMap((operation) => operation.needs())
  }

  #start(step: Instruction): void {
    const { channel, reducer } = this.#program
    const { action, bytes, toOffset } = step
    const areas = this.#areas
    const to = areas[step.toArea]
    if (action === SEND) {
      const operation = channel.isend(this.#piece.slice(to, toOffset, bytes), step.peer, this.tag, false)
      if (operation !== COMPLETED) this.#pending.push(operation)
    } else if (action === RECEIVE) {
      this.#pending.push(channel.irecv(new Region().slice(to, toOffset, bytes), step.peer, this.tag))
    } else if (action === COPY) copy(to, toOffset, areas[step.leftArea], step.leftOffset, bytes)
    else
      reducer?.combine(
        areas[step.leftArea],
        step.leftOffset,
        areas[step.rightArea],
        step.rightOffset,
        to,
        toOffset,
        bytes,
      )
  }
}

export class ScheduleRunner implements Runner {
  readonly #program: Program
  readonly #blocking: Execution

  /**
   * A blocking call makes a round's last receive without a request. With `flat`, it makes all of them so, which is
   * safe only if no rank's send waits for an earlier transfer of its own.
   */
  constructor(context: Context, call: Call, { rounds, scratchBytes }: Schedule, flat = false) {
    this.#program = {
      channel: context.internal(),
      fingerprint: new Fingerprint({ ...call, op: call.reducer?.op }),
      reducer: call.reducer,
      scratchBytes,
      rounds: rounds.map((steps) => {
        const all = steps.map((step) => new Instruction(step))
        const receives = call.blocking ? all.filter(({ action }) => action === RECEIVE) : []
        const awaited = new Set(flat ? receives : receives.slice(-1))
        return { started: all.filter((each) => !awaited.has(each)), awaited: [...awaited] }
      }),
    }
    this.#blocking = new Execution(this.#program)
  }

  run(send: Region, recv: Region, tag: number): void {
    this.#blocking.begin(send, recv, tag).runBlocking()
  }

  start(send: Region, recv: Region, tag: number): Operation {
    const execution = new Execution(this.#program).begin(send, recv, tag)
    if (!execution.poll()) this.#program.channel.engine.pursue(execution)
    return execution
  }
}

/** What carries out a choice on this rank. Collective. */
export function runnerFor(choice: Choice, call: Call, context: Context): Runner {
  if (!choice.prepare)
    return new ScheduleRunner(context, call, scheduleOf(choice, call, context.rank, context.members.length))
  const runner = choice.prepare(context)
  if (call.blocking || runner.start) return runner
  throw new MpiError(
    'ERR_UNSUPPORTED_OPERATION',
    `${choice.component} has no start() for a nonblocking ${call.collective}. Have it pass such calls to beneath.`,
  )
}
