// Runs schedules, as blocking calls and as operations in flight.

import { copy, Region } from '../datatype/region.ts'
import type { Context, Lane, Need, Operation } from '../engine/engine.ts'
import { COMPLETED, Completed } from '../engine/operation.ts'
import { MpiError } from '../errors.ts'
import type { Reducer } from '../op/reducer.ts'
import type { Call } from './call.ts'
import { type Choice, type Runner, scheduleOf } from './component.ts'
import { Fingerprint } from './fingerprint.ts'
import {
  COPY,
  type Instruction,
  instructionsOf,
  RECEIVE,
  RECEIVE_NOW,
  REDUCE,
  SCRATCH,
  SEND,
  WAIT,
} from './instructions.ts'
import type { Schedule } from './schedule.ts'
import { Scratch } from './scratch.ts'

/** A blocking call keeps up to this much scratch for the next time; more is borrowed. */
const OWN_SCRATCH_BYTES = 16 * 1024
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

  /** See `instructionsOf` for `flat`. */
  constructor(context: Context, call: Call, { rounds, scratchBytes }: Schedule, flat = false) {
    this.#program = {
      channel: context.internal(),
      fingerprint: new Fingerprint(call),
      reducer: call.reducer,
      scratchBytes,
      keepsScratch: call.blocking && scratchBytes <= OWN_SCRATCH_BYTES,
      steps: instructionsOf(rounds, call.blocking, flat),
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
