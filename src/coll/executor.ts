// Runs schedules, as blocking calls and as operations in flight.
import { copy, Region } from '../datatype/region.ts'
import type { Context, Need, Operation } from '../engine/engine.ts'
import { COMPLETED, Completed } from '../engine/operation.ts'
import { MpiError } from '../errors.ts'
import type { Reducer } from '../op/reducer.ts'
import type { Call } from './call.ts'
import { type Choice, type Runner, scheduleOf } from './component.ts'
import { Fingerprint } from './fingerprint.ts'
import { type Area, NOTHING, type Piece, type Schedule, type Step } from './schedule.ts'
import { Scratch } from './scratch.ts'

const AREAS: readonly Area[] = ['send', 'recv', 'scratch']
const SEND = 0
const RECEIVE = 1
const COPY = 2
const REDUCE = 3
/** A receive that a blocking call makes at the end of its round, which needs no request. */
const RECEIVE_NOW = 4
/** The end of a round. */
const WAIT = 5
const ACTIONS = { send: SEND, receive: RECEIVE, copy: COPY, reduce: REDUCE }

/** A blocking call keeps up to this much scratch for the next time; more is borrowed. */
const OWN_SCRATCH_BYTES = 4096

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

  constructor(step: Step, action: number = ACTIONS[step.action]) {
    const to: Piece = 'piece' in step ? step.piece : step.to
    const left = 'left' in step ? step.left : 'from' in step ? step.from : to
    const right = 'right' in step ? step.right : to
    this.action = action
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

const END_OF_ROUND = new Instruction({ action: 'send', piece: NOTHING, peer: 0 }, WAIT)

interface Program {
  readonly channel: Context
  readonly fingerprint: Fingerprint
  readonly reducer: Reducer | undefined
  readonly steps: readonly Instruction[]
  readonly scratchBytes: number
  readonly keepsScratch: boolean
}

const NO_SCRATCH = new Region()

/** A pass through a schedule. It can be begun again once it is over. */
class Execution extends Completed {
  readonly #program: Program
  readonly #areas: Region[] = [NO_SCRATCH, NO_SCRATCH, NO_SCRATCH]
  readonly #piece = new Region()
  readonly #pending: Operation[] = []
  #scratch: Scratch | undefined = undefined
  #next = 0

  constructor(program: Program) {
    super()
    this.#program = program
  }

  begin(send: Region, recv: Region, tag: number): this {
    const { scratchBytes, keepsScratch } = this.#program
    const areas = this.#areas
    if (areas[0] !== send) areas[0] = send
    if (areas[1] !== recv) areas[1] = recv
    const { kind } = recv.bytes > 0 ? recv : send
    if (scratchBytes > 0 && (this.#scratch === undefined || areas[2].kind !== kind)) {
      this.#scratch ??= keepsScratch ? new Scratch(scratchBytes) : Scratch.borrow(scratchBytes)
      areas[2] = this.#scratch.as(kind)
    }
    this.tag = tag
    this.error = undefined
    this.#next = 0
    return this
  }

  override poll(): boolean {
    const { steps, keepsScratch } = this.#program
    try {
      if (!this.#advance()) return false
      if (keepsScratch) return true
      this.#scratch?.giveBack()
    } catch (error) {
      // A peer may still be copying to or from the scratch, so it is not given back.
      this.error = error as MpiError
      this.#next = steps.length
      for (const operation of this.#pending.splice(0)) operation.cancel()
    }
    this.#scratch = undefined
    this.#areas[2] = NO_SCRATCH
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

  #advance(): boolean {
    const { steps, channel, fingerprint, reducer } = this.#program
    const areas = this.#areas
    const { tag } = this
    for (let next = this.#next; next < steps.length; next++) {
      const step = steps[next]
      const { action, bytes, toOffset } = step
      const to = areas[step.toArea]
      if (action === WAIT) {
        if (this.#pending.length === 0 || this.#settle()) continue
        this.#next = next
        return false
      }
      if (action === COPY) copy(to, toOffset, areas[step.leftArea], step.leftOffset, bytes)
      else if (action === REDUCE) {
        reducer?.combine(
          areas[step.leftArea],
          step.leftOffset,
          areas[step.rightArea],
          step.rightOffset,
          to,
          toOffset,
          bytes,
        )
      } else {
        const whole = bytes === to.bytes
        const piece = whole ? to : (action === RECEIVE ? new Region() : this.#piece).slice(to, toOffset, bytes)
        // Each time: while this one blocked, another collective may have marked the channel.
        fingerprint.mark(channel)
        if (action === RECEIVE_NOW) channel.recv(piece, step.peer, tag)
        else {
          const operation =
            action === SEND ? channel.isend(piece, step.peer, tag, false) : channel.irecv(piece, step.peer, tag)
          if (operation !== COMPLETED) this.#pending.push(operation)
        }
        if (!whole) this.#piece.release()
      }
    }
    this.#next = steps.length
    return true
  }

  /** Drops the transfers that are complete. A failed one ends the schedule, even if others may never be matched. */
  #settle(): boolean {
    const pending = this.#pending
    let open = 0
    for (let i = 0; i < pending.length; i++) {
      const operation = pending[i]
      if (!operation.poll()) pending[open++] = operation
      else if (operation.error !== undefined) throw operation.error
    }
    while (pending.length > open) pending.pop()
    return open === 0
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
      keepsScratch: call.blocking && scratchBytes <= OWN_SCRATCH_BYTES,
      steps: rounds.flatMap((round) => {
        const receives = call.blocking ? round.filter(({ action }) => action === 'receive') : []
        const last = new Set(flat ? receives : receives.slice(-1))
        const started = round.filter((step) => !last.has(step)).map((step) => new Instruction(step))
        const transfers = round.some((step) => 'peer' in step)
        return [
          ...started,
          ...[...last].map((step) => new Instruction(step, RECEIVE_NOW)),
          ...(transfers ? [END_OF_ROUND] : []),
        ]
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
