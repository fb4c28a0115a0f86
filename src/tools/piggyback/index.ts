import type { Context } from '../../engine/engine.ts'
import { callError, checkOptions, current, describeValue } from '../../errors.ts'
import { Communicator } from '../../mpi/communicator.ts'
import { MpiRequest } from '../../mpi/request.ts'
import { commSelf, engine, world } from '../../mpi/world.ts'
import { atEnd, isPrivate, ToolCommunicator, toolComm } from '../tool.ts'
import { wrapMethod } from '../wrap-method.ts'
import { Carried } from './carried.ts'
import type { Carrier } from './carrier.ts'
import { accompanyCollectives } from './collectives.ts'
import { CopyCarrier, WrapCarrier } from './framed.ts'
import { HeaderCarrier } from './header.ts'
import { catchUp, LazyCarrier } from './lazy.ts'
import {
  addRider,
  checkOutsideHook,
  type PiggybackMessage,
  padded,
  type Rider,
  riders,
  saveRegions,
  slotBytes,
} from './riders.ts'
import { MessageCarrier } from './second.ts'

const CARRIERS = {
  header: HeaderCarrier,
  wrap: WrapCarrier,
  copy: CopyCarrier,
  message: MessageCarrier,
  lazy: LazyCarrier,
}
const MAX_BYTES = 2 ** 20

export type PiggybackMethod = keyof typeof CARRIERS

export interface PiggybackOptions {
  /** The size of each attachment. */
  readonly bytes: number
  /** How attachments travel, for the whole job. The default is `'header'` on threads and `'message'` on native. */
  readonly method?: PiggybackMethod
  /** Whether collectives carry attachments, at the cost of a second collective each. By default they do. */
  readonly collectives?: boolean
  /** Writes the attachment of a message that is about to be sent. `out` starts as zeros. */
  attach?(out: DataView, message: PiggybackMessage): void
  /** Reads an attachment, before the program sees its message; later with `'lazy'`. `data` lasts for the call. */
  arrive?(data: DataView, message: PiggybackMessage): void
}

type Options = Rider & Pick<PiggybackOptions, 'method'>

const CARRIER = Symbol('carrier')
/** The duplicate for second messages. */
const SIDE = Symbol('side')
type Carrying = Communicator & { [CARRIER]?: { method: PiggybackMethod; carrier: Carrier }; [SIDE]?: Context }

let asked: PiggybackMethod | undefined
let method: PiggybackMethod = 'header'

function sendsSeconds(): boolean {
  return method === 'message' || method === 'lazy'
}

function carrierOf(comm: Carrying): Carrier {
  if (comm[CARRIER]?.method === method) return comm[CARRIER].carrier
  const side = comm[SIDE]
  // It is too late to duplicate a communicator that is older than the first piggyback.
  const carrier = sendsSeconds() && !side ? new CopyCarrier(comm) : new CARRIERS[method](comm, side as Context)
  comm[CARRIER] = { method, carrier }
  return carrier
}

/** Collective. */
function openSide(comm: Carrying): Communicator {
  if (sendsSeconds()) comm[SIDE] ??= Object.assign(comm.context.dup(), { name: `the attachments of ${comm.name}` })
  return comm
}

function install(): void {
  for (const entrance of ['enterSend', 'enterReceive'] as const) {
    wrapMethod(
      Communicator.prototype,
      entrance,
      'inner',
      (enter) =>
        function (this: Communicator, call, peer, tag) {
          const context = enter.call(this, call, peer, tag)
          if (isPrivate(this)) return context
          checkOutsideHook()
          // What these two give is only ever used to send, receive and probe.
          return carrierOf(this) as unknown as Context
        },
    )
  }
  wrapMethod(
    Communicator.prototype,
    'derive',
    'inner',
    (derive) =>
      function (this: Communicator, ...args) {
        return isPrivate(this) ? derive.apply(this, args) : openSide(derive.apply(this, args))
      },
  )
  wrapMethod(
    Communicator.prototype,
    'free',
    'inner',
    (free) =>
      function (this: Communicator) {
        free.call(this)
        carrierOf(this).free()
      },
  )
  wrapMethod(
    MpiRequest.prototype,
    'restart',
    'inner',
    (restart) =>
      function (this: MpiRequest<unknown>) {
        const { call } = current
        current.call = this.work.call
        restart.call(this)
        current.call = call
      },
  )
  wrapMethod(
    MpiRequest.prototype,
    'finish',
    'inner',
    (finish) =>
      function (this: MpiRequest<unknown>) {
        const { operation } = this
        const result = finish.call(this)
        if (operation instanceof Carried) operation.deliver()
        return result
      },
  )
  wrapMethod(
    ToolCommunicator.prototype,
    'enter',
    'inner',
    (enter) =>
      function (this: Communicator, call) {
        saveRegions()
        return enter.call(this, call)
      },
  )
  accompanyCollectives()
  atEnd(() => catchUp(true), 'first')
}

function check(options: Options): void {
  if (options?.constructor === Object || Object(options) !== options) {
    checkOptions(options, ['bytes', 'method', 'collectives', 'attach', 'arrive'])
  }
  const { bytes, method: wanted } = options
  if (!Number.isInteger(bytes) || bytes < 1 || bytes > MAX_BYTES) {
    throw callError('ERR_ARG', `needs from 1 to ${MAX_BYTES} bytes, but got ${describeValue(bytes)}.`)
  }
  for (const hook of ['attach', 'arrive'] as const) {
    if (options[hook] === undefined || typeof options[hook] === 'function') continue
    throw callError('ERR_ARG', `needs a function as ${hook}, but got ${describeValue(options[hook])}.`)
  }
  if (wanted !== undefined && !Object.hasOwn(CARRIERS, wanted)) {
    throw callError('ERR_ARG', `has no method ${describeValue(wanted)}. Use ${Object.keys(CARRIERS).join(', ')}.`)
  }
  if (wanted !== undefined && asked !== undefined && wanted !== asked) {
    throw callError(
      'ERR_ARG',
      `asks for '${wanted}', but the job's method is already '${asked}'. Leave the method out.`,
    )
  }
}

function chooseMethod(wanted: PiggybackMethod | undefined, bytes: number): PiggybackMethod {
  const room = engine.attachmentRoom ?? 0
  if (wanted !== 'header' || bytes <= room) return wanted ?? (bytes <= room ? 'header' : 'message')
  const problem = room === 0 ? 'an MPI library has no header of ours' : `a header holds ${room} bytes, not ${bytes}`
  throw callError('ERR_UNSUPPORTED_OPERATION', `cannot use 'header': ${problem}. Leave the method out.`)
}

/** Ranks that disagreed would take each other's attachments for data. */
function checkAgreement({ bytes, collectives = true }: Options, chosen: PiggybackMethod): void {
  const comm = toolComm()
  const mine = `${bytes} bytes by '${chosen}'${collectives ? '' : ' without collectives'}`
  const all = comm.values.allgather(mine)
  comm.free()
  current.call = 'piggyback'
  const rank = all.findIndex((each) => each !== mine)
  if (rank >= 0)
    throw callError('ERR_MISMATCH', `asks for ${mine}, but rank ${rank} for ${all[rank]}. Make them agree.`)
}

/**
 * Attaches a few bytes of a tool's own to every message, unseen by the program. All ranks call it together, while no
 * message is in flight. Several tools may each have an attachment.
 *
 * ```ts
 * piggyback({ bytes: 8, attach: (out) => out.setFloat64(0, wtime()), arrive: (data) => log(data.getFloat64(0)) })
 * ```
 *
 * @function
 */
export const piggyback: (options: PiggybackOptions) => void = addAttachment

/** @internal As `piggyback`, for the library's own tools, whose hooks learn more. */
export function addAttachment(options: Options): void {
  current.call = 'piggyback'
  check(options)
  const chosen = chooseMethod(options.method ?? asked, slotBytes() + padded(options))
  checkAgreement(options, chosen)
  if (riders.length === 0) install()
  addRider(options)
  asked ??= options.method
  method = chosen
  for (const comm of [world, commSelf]) openSide(comm)
}
