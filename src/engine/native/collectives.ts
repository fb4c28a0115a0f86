import { specialize } from '../../datatype/element.ts'
import { copy, Region } from '../../datatype/region.ts'
import { type Operation, PROC_NULL, ROOT } from '../engine.ts'
import type { LibraryCall, LibraryRunner } from '../library.ts'
import type { NativeContext } from './context.ts'
import { Counts } from './counts.ts'
import { MAX_COUNT } from './datatypes.ts'
import {
  bind,
  byReference,
  check,
  created,
  type Handle,
  IS_MPICH_4_0,
  library,
  MPI,
  type MpiFunction,
  OUT,
  OUT_INT,
  unfreed,
} from './libmpi.ts'
import { receiveOrder, reorderable } from './neighbor-order.ts'
import { NativeOperation } from './operation.ts'
import { callbackReduction, type Reduction, reductionFor } from './reduction.ts'
import { isShelved, RECEIVE_SHELF, SEND_SHELF, Wire } from './wire.ts'

/** Groups of arguments: their C types, and where an `Arguments` has them. */
const GROUPS: Record<string, [types: string, source: string]> = {
  send: ['pih', 'a.send.pointer, a.send.count, a.send.type'],
  recv: ['pih', 'a.recv.pointer, a.recv.count, a.recv.type'],
  sendv: ['paah', 'a.send.pointer, a.sends.counts, a.sends.displacements, a.send.type'],
  recvv: ['paah', 'a.recv.pointer, a.recvs.counts, a.recvs.displacements, a.recv.type'],
  sendw: ['paaa', 'a.send.pointer, a.sends.counts, a.sends.displacements, a.sends.types'],
  recvw: ['paaa', 'a.recv.pointer, a.recvs.counts, a.recvs.displacements, a.recvs.types'],
  reduce: ['ppihh', 'a.send.pointer, a.recv.pointer, a.count, a.reduction.type, a.reduction.op'],
  reducev: ['ppahh', 'a.send.pointer, a.recv.pointer, a.sends.counts, a.reduction.type, a.reduction.op'],
  root: ['i', 'a.root'],
  comm: ['h', 'a.comm'],
  info: ['h', String(MPI.INFO_NULL)],
  request: ['a', String(OUT)],
}

/** Each collective's arguments before the communicator. */
const SIGNATURES: Record<string, string[]> = {
  allgather: ['send', 'recv'],
  allgatherv: ['send', 'recvv'],
  allreduce: ['reduce'],
  alltoall: ['send', 'recv'],
  alltoallv: ['sendv', 'recvv'],
  alltoallw: ['sendw', 'recvw'],
  barrier: [],
  bcast: ['recv', 'root'],
  exscan: ['reduce'],
  gather: ['send', 'recv', 'root'],
  gatherv: ['send', 'recvv', 'root'],
  reduce: ['reduce', 'root'],
  reduceScatter: ['reducev'],
  reduceScatterBlock: ['reduce'],
  scan: ['reduce'],
  scatter: ['send', 'recv', 'root'],
  scatterv: ['sendv', 'recv', 'root'],
  neighborAllgather: ['send', 'recv'],
  neighborAllgatherv: ['send', 'recvv'],
  neighborAlltoall: ['send', 'recv'],
  neighborAlltoallv: ['sendv', 'recvv'],
  neighborAlltoallw: ['sendw', 'recvw'],
}

/** The arguments that each form adds. */
const FORMS = { blocking: [], nonblocking: ['request'], persistent: ['info', 'request'] }

function functionName(collective: string, form: keyof typeof FORMS): string {
  const base = collective.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)
  if (form === 'nonblocking') return `I${base}`
  return base[0].toUpperCase() + base.slice(1) + (form === 'persistent' ? '_init' : '')
}

type Caller = (args: Arguments) => number
const callers = new Map<string, Caller>()

/**
 * The library's function for a collective, behind a caller of its own so that the call site sees only it.
 * Its buffers are addresses, unless it is to take `arrays` too.
 */
function callerFor(collective: string, form: keyof typeof FORMS, arrays = false): Caller {
  const name = functionName(collective, form)
  const key = `${name} ${arrays}`
  let caller = callers.get(key)
  if (caller === undefined) {
    const groups = [...SIGNATURES[collective], 'comm', ...FORMS[form]].map((group) => GROUPS[group])
    const types = groups.map((group) => group[0]).join('')
    const source = `(call) => (a) => call(${groups.map((group) => group[1]).join(', ')})`
    // Open MPI 4 has persistent collectives as an extension.
    const call = bind(name, arrays ? types : types.replaceAll('p', 'a'), library.symbol(`MPI_${name}`) ? 'MPI' : 'MPIX')
    caller = specialize<(call: MpiFunction) => Caller>(key, source)(call)
    callers.set(key, caller)
  }
  return caller
}

/** One call in the library's terms, from `open` to `close`. */
class Arguments {
  readonly send: Wire
  readonly recv: Wire
  readonly sends: Counts
  readonly recvs: Counts
  readonly root: number
  readonly comm: Handle
  readonly reduction: Reduction | undefined = undefined
  /** A reduction's items, for each rank where it scatters them. */
  readonly count: number = 0
  /** The bytes that `send.count` and `recv.count` stand for; undefined for the whole buffer. */
  readonly #sendBlockBytes: number | undefined
  readonly #recvBlockBytes: number | undefined
  readonly #inPlace: Wire | undefined
  /** The input of a `reduce` in place, which crashes MPICH at any root but 0. */
  readonly #inputCopy: Region | undefined = undefined
  /** Whether the receive buffer's contents are input, or partly left as they are; and whether it is written. */
  readonly #readsRecv: boolean
  readonly #writesRecv: boolean
  /** Open MPI cuts these calls into segments by each rank's own datatype, so unlike layouts would not line up. */
  readonly #segmented: boolean
  /**
   * An item to pass in place of no data, as the root's own group has in a call between two. Open MPI skips a nonblocking
   * call that has none, and the rank's later calls then no longer match the others'.
   */
  readonly #filler: Region | undefined = undefined

  constructor(context: NativeContext, call: LibraryCall) {
    const { collective, reducer, inPlace, root } = call
    const twoGroups = context.peers !== context.members
    this.root = root === ROOT ? MPI.ROOT : root === PROC_NULL ? MPI.PROC_NULL : root
    this.comm = context.handle
    this.#segmented = library.flavour === 'openmpi' && (collective === 'bcast' || collective === 'gather')
    this.send = new Wire(call.blocking ? SEND_SHELF : undefined)
    this.recv = new Wire(call.blocking ? RECEIVE_SHELF : undefined)
    this.sends = new Counts(call.sendBlocks, collective)
    this.recvs = new Counts(call.recvBlocks, collective, inPlace && IS_MPICH_4_0)
    this.recvs.order = receiveOrder(call, context.topology?.grid)
    this.#sendBlockBytes = /[vw]$/.test(collective) ? undefined : call.bytes
    // Two groups may send each other blocks of different sizes.
    const uneven = twoGroups && (collective === 'allgather' || collective === 'alltoall')
    this.#recvBlockBytes = uneven ? call.recvBytes / context.peers.length : this.#sendBlockBytes
    this.#inPlace = !inPlace ? undefined : collective.startsWith('scatter') ? this.recv : this.send
    this.#writesRecv = collective !== 'bcast' || root !== (twoGroups ? ROOT : context.rank)
    this.#readsRecv = inPlace || !this.#writesRecv || /[vw]$|^exscan|^neighbor/.test(collective)
    if (collective === 'reduce' && inPlace && root !== 0 && library.flavour !== 'openmpi')
      this.#inputCopy = Region.allocate(call.bytes)
    if (reducer !== undefined) {
      const bytes = call.bytes / (collective === 'reduceScatterBlock' ? context.members.length : 1)
      const whole = call.sendBlocks === undefined && bytes / reducer.itemBytes > MAX_COUNT
      this.reduction = whole ? callbackReduction(reducer, bytes) : reductionFor(reducer)
      this.count = bytes / this.reduction.bytes
      this.sends.countIn(this.reduction.bytes)
    }
    if (twoGroups && !call.blocking && call.bytes === 0 && (collective === 'bcast' || collective === 'reduce')) {
      this.#filler = Region.allocate(2 * (this.reduction?.bytes ?? 1))
      this.count = 1
    }
  }

  open(send: Region, recv: Region): this {
    this.#openSide(this.send, this.sends, send, this.#sendBlockBytes)
    this.#openSide(this.recv, this.recvs, recv, this.#recvBlockBytes)
    if (this.#inPlace !== undefined) this.#inPlace.pointer = this.#inputCopy?.address ?? MPI.IN_PLACE
    if (this.#filler !== undefined) {
      this.send.pointer = this.#filler.address + this.#filler.bytes / 2
      Object.assign(this.recv, { pointer: this.#filler.address, count: 1, type: MPI.BYTE })
    }
    return this
  }

  #openSide(wire: Wire, counts: Counts, data: Region, blockBytes: number | undefined): void {
    if (this.reduction !== undefined) wire.locate(data)
    else if (this.#segmented && data.layout?.item.uniform) wire.openElements(data, blockBytes ?? data.bytes)
    else if (counts.blocks === undefined) wire.open(data, blockBytes)
    else counts.open(wire, data)
    // Libraries refuse a null pointer, or the same one twice, even where there is no data.
    if (data.bytes === 0) wire.pointer = wire === this.send ? OUT_INT : OUT
  }

  /** Before each time that the library starts the call. */
  begin(send: Region, recv: Region): this {
    this.send.fill(send)
    if (this.#inputCopy !== undefined) copy(this.#inputCopy, 0, recv, 0, recv.bytes)
    if (this.#readsRecv) this.recv.fill(recv)
    return this
  }

  /** After it. Throws what went wrong, in the library or in an operation that it called. */
  end(code: number, recv: Region): void {
    const failure = this.reduction?.failure
    if (failure !== undefined) {
      ;(this.reduction as Reduction).failure = undefined
      throw failure.error
    }
    check(code)
    if (this.#writesRecv) this.recv.drain(recv, recv.bytes)
  }

  close(): this {
    this.send.close()
    this.recv.close()
    return this
  }
}

class CollectiveOperation extends NativeOperation {
  /** What must not be collected while the library works. */
  readonly held: readonly unknown[]
  readonly #complete: (code: number) => void

  constructor(held: readonly unknown[], complete: (code: number) => void) {
    super()
    this.held = held
    this.#complete = complete
  }

  protected override complete(code: number): void {
    this.#complete(code)
  }
}

const start = bind('Start', 'a')
const requestFree = bind('Request_free', 'p')

/** Freeing a persistent request that is not active is local, so it can wait for the collector. */
const unreachable = new FinalizationRegistry<{ request: Handle; args: Arguments }>(({ request, args }) => {
  unfreed.delete(request)
  requestFree(byReference(request))
  args.close()
})

/** Makes a collective call as the library's call of the same name and form. */
export class LibraryCollective implements LibraryRunner {
  readonly #context: NativeContext
  readonly #call: LibraryCall
  readonly #caller: Caller
  #arrayCaller: Caller | undefined = undefined
  /** Short calls leave their arguments open, for the next on arrays of these kinds. */
  #shelvedKinds = -1
  /** Those that no call in flight is using. */
  readonly #idle: Arguments[]

  constructor(context: NativeContext, given: LibraryCall) {
    let call = reorderable(given, context.topology)
    // In MPICH 4.0 the w form hangs at a rank with more sources than destinations.
    if (IS_MPICH_4_0 && call.collective === 'neighborAlltoallw') call = { ...call, collective: 'neighborAlltoallv' }
    this.#context = context
    this.#call = call
    this.#caller = callerFor(call.collective, call.blocking ? 'blocking' : 'nonblocking')
    this.#idle = [new Arguments(context, call)]
  }

  run(send: Region, recv: Region): void {
    const args = this.#idle[0]
    if (isShelved(send) && isShelved(recv)) {
      const kinds = send.kind * 16 + recv.kind
      if (kinds !== this.#shelvedKinds) args.close().open(send, recv)
      this.#shelvedKinds = kinds
      args.end(this.#caller(args.begin(send, recv)), recv)
      return
    }
    this.#shelvedKinds = -1
    this.#arrayCaller ??= callerFor(this.#call.collective, 'blocking', true)
    try {
      args.end(this.#arrayCaller(args.close().open(send, recv).begin(send, recv)), recv)
    } finally {
      args.close()
    }
  }

  start(send: Region, recv: Region): Operation {
    const args = this.#take().open(send, recv).begin(send, recv)
    const request = created(this.#caller(args))
    return new CollectiveOperation([send, recv], (code) => {
      try {
        args.end(code, recv)
      } finally {
        args.close()
        this.#idle.push(args)
      }
    }).follow(request)
  }

  persist(send: Region, recv: Region): () => Operation {
    // MPICH 4.0 gives wrong results from these three.
    if (IS_MPICH_4_0 && /^(allgather|gather|scatter)$/.test(this.#call.collective)) return () => this.start(send, recv)
    const args = this.#take().open(send, recv)
    const request = created(callerFor(this.#call.collective, 'persistent')(args))
    const begin = (): Operation => {
      args.begin(send, recv)
      check(start(byReference(request)))
      return new CollectiveOperation([begin], (code) => {
        // A library may free a request that has failed.
        if (code !== 0 && unfreed.delete(request)) unreachable.unregister(args)
        args.end(code, recv)
      }).follow(request)
    }
    unfreed.set(request, requestFree)
    unreachable.register(begin, { request, args }, args)
    return begin
  }

  #take(): Arguments {
    return this.#idle.pop() ?? new Arguments(this.#context, this.#call)
  }
}
