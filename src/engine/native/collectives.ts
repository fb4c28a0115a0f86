import type { Region } from '../../datatype/region.ts'
import type { Operation } from '../engine.ts'
import type { LibraryCall, LibraryRunner } from '../library.ts'
import { Arguments } from './collective-arguments.ts'
import { type Caller, callerFor } from './collective-functions.ts'
import type { NativeContext } from './context.ts'
import { bind, byReference, check, created, type Handle, IS_MPICH_4_0, unfreed } from './libmpi.ts'
import { reorderable } from './neighbor-order.ts'
import { NativeOperation } from './operation.ts'
import { isShelved } from './wire.ts'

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
