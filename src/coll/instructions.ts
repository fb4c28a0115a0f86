import type { Context } from '../engine/engine.ts'
import { unboxed } from '../numbers.ts'
import type { Reducer } from '../op/reducer.ts'
import type { Call } from './call.ts'
import { Fingerprint } from './fingerprint.ts'
import { NOTHING, type Piece, type Schedule, type Step } from './schedule.ts'

export const SEND_AREA = 0
const RECV_AREA = 1
export const SCRATCH = 2
export const SEND = 0
export const RECEIVE = 1
export const COPY = 2
export const REDUCE = 3
/** A receive that a blocking call makes at the end of its round, which needs no request. */
export const RECEIVE_NOW = 4
/** The end of a round. */
export const WAIT = 5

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

  constructor(action: number, peer: number, to: Piece, left: Piece = to, right: Piece = to) {
    this.action = action
    this.peer = peer
    this.bytes = unboxed(to.bytes)
    this.toArea = areaIndexOf(to)
    this.toOffset = unboxed(to.offset)
    this.leftArea = areaIndexOf(left)
    this.leftOffset = unboxed(left.offset)
    this.rightArea = areaIndexOf(right)
    this.rightOffset = unboxed(right.offset)
  }
}

function areaIndexOf({ area }: Piece): number {
  return area === 'send' ? SEND_AREA : area === 'recv' ? RECV_AREA : SCRATCH
}

const END_OF_ROUND = new Instruction(WAIT, 0, NOTHING)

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
function addRound(steps: Instruction[], round: readonly Step[], blocking: boolean, flat: boolean): void {
  let receives = 0
  for (const step of round) {
    if (step.action === 'copy') steps.push(new Instruction(COPY, 0, step.to, step.from))
    else if (step.action === 'reduce') steps.push(new Instruction(REDUCE, 0, step.to, step.left, step.right))
    else if (step.action === 'receive') receives++
    else steps.push(new Instruction(SEND, step.peer, step.piece))
  }
  let posted = !blocking ? receives : flat ? 0 : receives - 1
  for (const step of round) {
    if (step.action === 'receive')
      steps.push(new Instruction(posted-- > 0 ? RECEIVE : RECEIVE_NOW, step.peer, step.piece))
  }
  if (round.some(({ action }) => action === 'send' || action === 'receive')) steps.push(END_OF_ROUND)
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
    for (const round of rounds) addRound(steps, round, call.blocking, flat)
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
