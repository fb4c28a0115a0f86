// Runs schedules, as blocking calls and as operations in flight.
import { copy, Region } from '../datatype/region.ts'
import type { Context, Lane, Need, Operation } from '../engine/engine.ts'
import { COMPLETED, Completed } from '../engine/operation.ts'
import { MpiError } from '../errors.ts'
import type { Reducer } from '../op/reducer.ts'
import type { Call } from './call.ts'
import { type Choice, type Runner, scheduleOf } from './component.ts'
import { Fingerprint } from './fingerprint.ts'
import { type Area, NOTHING, type Piece, type Schedule, type Step } from './schedule.ts'
import { Scratch } from './scratch.ts'

const AREAS: readonly Area[] = ['send', 'recv', 'scratch']
const SCRATCH = 2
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
const OWN_SCRATCH_BYTES = 16 * 1024
/** The search for receives that feed a reduction is quadratic, and pays only in short schedules. */
const MAX_STEPS_SEARCHED = 128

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
  /** For a receive that ends its round: the next round's first step, if that is a reduction and its only reader. */
  feeds: Instruction | undefined = undefined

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

/** How many of a step's three pieces touch the scratch that `receive` fills. */
function touches(step: Instruction, receive: Instruction): number {
  const within = (area: number, offset: number): number =>
    Number(area === SCRATCH && offset < receive.toOffset + receive.bytes && receive.toOffset < offset + step.bytes)
  return (
    within(step.leftArea, step.leftOffset) +
    within(step.rightArea, step.rightOffset) +
    within(step.toArea, step.toOffset)
  )
}

function markFeeds(steps: readonly Instruction[]): void {
  if (steps.length > MAX_STEPS_SEARCHED) return
  steps.forEach((receive, at) => {
    const step = steps[at + 2]
    if (receive.action !== RECEIVE_NOW || receive.toArea !== SCRATCH || steps[at + 1].action !== WAIT) return
    if (step?.action !== REDUCE || step.bytes !== receive.bytes || touches(step, receive) !== 1) return
    const isOperand = (area: number, offset: number): boolean => area === SCRATCH && offset === receive.toOffset
    if (!isOperand(step.leftArea, step.leftOffset) && !isOperand(step.rightArea, step.rightOffset)) return
    if (!steps.slice(at + 3).some((later) => touches(later, receive))) receive.feeds = step
  })
}

interface Program {
  readonly channel: Context
  readonly fingerprint: Fingerprint
  readonly reducer: Reducer | undefined
  readonly steps: readonly Instruction[]
  readonly scratchBytes: number
  readonly keepsScratch: boolean
}

/** An array, so that empty messages can take the lane. */
const NO_SCRATCH = new Region().bind(new Uint8Array(0))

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
    if (scratchBytes > 0 && (this.#scratch === undefined || areas[SCRATCH].kind !== kind)) {
      this.#scratch ??= keepsScratch ? new Scratch(scratchBytes) : Scratch.borrow(scratchBytes)
      areas[SCRATCH] = this.#scratch.as(kind)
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
    this.#areas[SCRATCH] = NO_SCRATCH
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
    const { lane } = channel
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
        // Each time: while this one blocked, another collective may have marked the channel.
        fingerprint.mark(channel)
        const { array, kind, shift } = to
        const start = to.offset + toOffset
        if (
          lane !== undefined &&
          array !== undefined &&
          start + bytes < 2 ** 31 &&
          ((start | bytes) & ((1 << shift) - 1)) === 0
        ) {
          if (action === SEND) {
            if (lane.put(array, kind, start >> shift, bytes >> shift, step.peer, tag)) continue
          } else if (step.feeds !== undefined && this.#pending.length === 0) {
            if (this.#reduceInLane(lane, step, step.feeds, to)) {
              next += 2
              continue
            }
          } else if (action === RECEIVE_NOW && lane.take(array, kind, start >> shift, bytes >> shift, step.peer, tag))
            continue
        }
        this.#transfer(step, to)
      }
    }
    this.#next = steps.length
    return true
  }

  #transfer({ action, toOffset, bytes, peer }: Instruction, area: Region): void {
    const { channel } = this.#program
    const piece = (action === RECEIVE ? new Region() : this.#piece).slice(area, toOffset, bytes)
    if (action === RECEIVE_NOW) channel.recv(piece, peer, this.tag)
    else {
      const operation =
        action === SEND ? channel.isend(piece, peer, this.tag, false) : channel.irecv(piece, peer, this.tag)
      if (operation !== COMPLETED) this.#pending.push(operation)
    }
    this.#piece.release()
  }

  /** Makes a receive and the reduction that it feeds in one, with the operand read where it arrives. */
  #reduceInLane(lane: Lane, receive: Instruction, step: Instruction, { kind, shift }: Region): boolean {
    const at = lane.peek(kind, receive.bytes >> shift, receive.peer, this.tag)
    if (at < 0) return false
    const areas = this.#areas
    const onLeft = step.leftArea === SCRATCH && step.leftOffset === receive.toOffset
    const left = onLeft ? lane.memory[kind] : areas[step.leftArea]
    const right = onLeft ? areas[step.rightArea] : lane.memory[kind]
    this.#program.reducer?.combine(
      left,
      onLeft ? at : step.leftOffset,
      right,
      onLeft ? step.rightOffset : at,
      areas[step.toArea],
      step.toOffset,
      step.bytes,
    )
    lane.drop()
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
    markFeeds(this.#program.steps)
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
