// Runs schedules, as blocking calls and as operations in flight.

import { Region } from '../datatype/region.ts'
import { Scratch } from '../datatype/scratch.ts'
import type { Context, Need, Operation } from '../engine/engine.ts'
import { transferredAway } from '../engine/faults.ts'
import { COMPLETED, Completed } from '../engine/operation.ts'
import { MpiError } from '../errors.ts'
import type { Call } from './call.ts'
import { type Choice, type Runner, scheduleOf } from './component.ts'
import { COPY, type Instruction, Program, RECEIVE, RECEIVE_NOW, REDUCE, SEND, WAIT } from './instructions.ts'
import type { Schedule } from './schedule.ts'
import { areaOf, takeShortcut, workLocally } from './shortcut.ts'

/** An array, so that empty messages can take the lane. */
const NO_SCRATCH = new Region().bind(new Uint8Array(0))
const NONE_PENDING: Operation[] = []
/** Engines are done with a send's region when it has started, and only one receive blocks at a time. */
const sent = new Region()
const received = new Region()

/** What is left of a pass through a schedule, from the first step that has to wait. */
class Execution extends Completed {
  readonly #program: Program
  readonly #send: Region
  readonly #recv: Region
  readonly #scratch: Region
  #borrowed: Scratch | undefined
  #next: number
  #pending: Operation[] = NONE_PENDING

  constructor(
    program: Program,
    send: Region,
    recv: Region,
    scratch: Region,
    borrowed: Scratch | undefined,
    tag: number,
    next: number,
  ) {
    super()
    this.tag = tag
    this.#program = program
    this.#send = send
    this.#recv = recv
    this.#scratch = scratch
    this.#borrowed = borrowed
    this.#next = next
  }

  override poll(patient = false): boolean {
    try {
      if (!this.#advance(patient)) return false
      this.#borrowed?.giveBack()
    } catch (error) {
      // A peer may still be copying to or from the scratch, so it is not given back.
      this.error = error as MpiError
      this.#next = this.#program.steps.length
      for (const operation of this.#pending.splice(0)) operation.cancel()
    }
    this.#borrowed = undefined
    return true
  }

  /** Runs to the end. Its polls block, so they cannot be the wait loop's. */
  runBlocking(): void {
    while (!this.poll(true)) this.#program.channel.engine.wait(this.#pending[0])
    if (this.error !== undefined) throw this.error
  }

  /** Whether only a message is missing. Posting its receive is put off until the first poll, which may find it there. */
  awaitsLane(): boolean {
    return this.#program.hasLane && this.#program.steps[this.#next].action === RECEIVE
  }

  override needs(): Need[] {
    return this.#pending.flatMap((operation) => operation.needs())
  }

  #advance(patient: boolean): boolean {
    const program = this.#program
    const { steps } = program
    if (this.#next === steps.length) return true
    if (this.#pending.length > 0 && !this.#settle()) return false
    // The program has run since the last step, and regions keep their addresses.
    if (!this.#send.intact || !this.#recv.intact) throw transferredAway()
    for (let next = this.#next; next < steps.length; next++) {
      if (program.hasLane && this.#pending.length === 0) {
        next = takeShortcut(program, this.#send, this.#recv, this.#scratch, this.tag, next, patient)
        if (next === steps.length) break
      }
      const step = steps[next]
      if (step.action === COPY || step.action === REDUCE)
        workLocally(program, step, this.#send, this.#recv, this.#scratch)
      else if (step.action !== WAIT) this.#transfer(step)
      else if (!this.#settle()) {
        this.#next = next
        return false
      }
    }
    this.#next = steps.length
    return true
  }

  #transfer({ action, toArea, toOffset, bytes, peer }: Instruction): void {
    const { channel, fingerprint } = this.#program
    const piece = action === RECEIVE ? new Region() : action === SEND ? sent : received
    piece.slice(areaOf(toArea, this.#send, this.#recv, this.#scratch), toOffset, bytes)
    // Each time: while this one blocked, another collective may have marked the channel.
    fingerprint.mark(channel)
    if (action === RECEIVE_NOW) channel.recv(piece, peer, this.tag)
    else {
      const operation =
        action === SEND ? channel.isend(piece, peer, this.tag, false) : channel.irecv(piece, peer, this.tag)
      if (operation !== COMPLETED) {
        if (this.#pending === NONE_PENDING) this.#pending = [operation]
        else this.#pending.push(operation)
      }
    }
    if (action !== RECEIVE) piece.release()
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

  /** See `Program` for `flat`. */
  constructor(context: Context, call: Call, schedule: Schedule, flat = false) {
    this.#program = new Program(context.internal(), call, schedule, flat)
  }

  run(send: Region, recv: Region, tag: number): void {
    this.#begin(send, recv, tag, true)?.runBlocking()
  }

  start(send: Region, recv: Region, tag: number): Operation {
    let execution: Execution | undefined
    try {
      execution = this.#begin(send, recv, tag, false)
    } catch (error) {
      // A program's operation threw. Whether it runs now or later is a race, so it is always the wait that throws.
      return Object.assign(new Completed(), { error })
    }
    if (execution === undefined) return COMPLETED
    if (execution.awaitsLane() || !execution.poll()) this.#program.channel.engine.pursue(execution)
    return execution
  }

  /** Gives nothing if every step could be taken at once. */
  #begin(send: Region, recv: Region, tag: number, blocking: boolean): Execution | undefined {
    const program = this.#program
    const borrowed = program.scratchBytes > 0 ? Scratch.borrow(program.scratchBytes) : undefined
    const scratch = borrowed?.as(recv.bytes > 0 ? recv.kind : send.kind) ?? NO_SCRATCH
    const next = program.hasLane ? takeShortcut(program, send, recv, scratch, tag, 0, blocking) : 0
    if (next < program.steps.length) return new Execution(program, send, recv, scratch, borrowed, tag, next)
    borrowed?.giveBack()
    return undefined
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
