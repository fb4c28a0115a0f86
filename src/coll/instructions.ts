import type { Context } from '../engine/engine.ts'
import { unboxed } from '../numbers.ts'
import type { Reducer } from '../op/reducer.ts'
import type { Call } from './call.ts'
import { Fingerprint } from './fingerprint.ts'
import { type Area, NOTHING, type Piece, type Schedule, type Step } from './schedule.ts'

const AREAS: readonly Area[] = ['send', 'recv', 'scratch']
export const SEND_AREA = 0
export const SCRATCH = 2
export const SEND = 0
export const RECEIVE = 1
export const COPY = 2
export const REDUCE = 3
/** A receive that a blocking call makes at the end of its round, which needs no request. */
export const RECEIVE_NOW = 4
/** The end of a round. */
export const WAIT = 5
const ACTIONS = { send: SEND, receive: RECEIVE, copy: COPY, reduce: REDUCE }

/** The search for receives that feed a reduction is quadratic, and pays only in short schedules. */
const MAX_STEPS_SEARCHED = 128

/** A step with one shape for every action, and areas as indices. */
export class Instruction {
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
    this.bytes = unboxed(step.action === 'copy' ? left.bytes : to.bytes)
    this.toArea = AREAS.indexOf(to.area)
    this.toOffset = unboxed(to.offset)
    this.leftArea = AREAS.indexOf(left.area)
    this.leftOffset = unboxed(left.offset)
    this.rightArea = AREAS.indexOf(right.area)
    this.rightOffset = unboxed(right.offset)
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

function isReceive({ action }: Instruction): boolean {
  return action === RECEIVE || action === RECEIVE_NOW
}

function markFeeds(steps: readonly Instruction[]): void {
  if (steps.length > MAX_STEPS_SEARCHED) return
  steps.forEach((receive, at) => {
    const step = steps[at + 2]
    if (!isReceive(receive) || receive.toArea !== SCRATCH || steps[at + 1].action !== WAIT) return
    if (step?.action !== REDUCE || step.bytes !== receive.bytes || touches(step, receive) !== 1) return
    const isOperand = (area: number, offset: number): boolean => area === SCRATCH && offset === receive.toOffset
    if (!isOperand(step.leftArea, step.leftOffset) && !isOperand(step.rightArea, step.rightOffset)) return
    if (!steps.slice(at + 3).some((later) => touches(later, receive))) receive.feeds = step
  })
}

/** A round's receives come last, so that waiting for one holds up no send. */
function instructionsOf(round: readonly Step[], blocking: boolean, flat: boolean): Instruction[] {
  const receives = round.filter(({ action }) => action === 'receive')
  const posted = !blocking ? receives.length : flat ? 0 : receives.length - 1
  return [
    ...round.filter(({ action }) => action !== 'receive').map((step) => new Instruction(step)),
    ...receives.map((step, i) => new Instruction(step, i < posted ? RECEIVE : RECEIVE_NOW)),
    ...(round.some((step) => 'peer' in step) ? [END_OF_ROUND] : []),
  ]
}

/** One rank's schedule for one call, ready to run. */
export class Program {
  readonly channel: Context
  readonly fingerprint: Fingerprint
  readonly reducer: Reducer | undefined
  readonly steps: readonly Instruction[]
  readonly scratchBytes: number
  /** Whether its messages may take the engine's lane. */
  readonly hasLane: boolean
  /** The bits that are set in any message's offset or size. */
  readonly offsetBits: number

  /**
   * A blocking call makes a round's last receive without a request. With `flat`, it makes all of them so, which is
   * safe only if no rank's send waits for an earlier transfer of its own.
   */
  constructor(channel: Context, call: Call, { rounds, scratchBytes }: Schedule, flat: boolean) {
    const steps: Instruction[] = []
    for (const round of rounds) for (const step of instructionsOf(round, call.blocking, flat)) steps.push(step)
    markFeeds(steps)
    const messages = steps.filter((step) => step.action === SEND || isReceive(step))
    this.channel = channel
    this.fingerprint = new Fingerprint(call)
    this.reducer = call.reducer
    this.steps = steps
    this.scratchBytes = unboxed(scratchBytes)
    this.hasLane = channel.lane !== undefined && messages.every(({ toOffset, bytes }) => toOffset + bytes < 2 ** 31)
    this.offsetBits = messages.reduce((bits, { toOffset, bytes }) => bits | toOffset | bytes, 0)
  }
}
