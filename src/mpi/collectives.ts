import { COLLECTIVES, type Collective } from '../coll/call.ts'
import { Collectives } from '../coll/stack.ts'
import type { Context } from '../engine/engine.ts'
import type { Settings } from '../mca/settings.ts'
import type { Op } from '../op/op.ts'
import type { Blocks, InPlace, MpiBuffer } from './buffers.ts'
import { newInvocation } from './inter-invocation.ts'
import type { Invocation } from './invocation.ts'
import { PointToPoint } from './point-to-point.ts'
import { Repeats } from './repeats.ts'
import { MpiRequest } from './request.ts'

/**
 * The part of a communicator that all its ranks call together, in the same order (MPI 4.1, chapter 6). Pass `null`
 * for a buffer that this rank does not use.
 */
export class BlockingCollectives extends PointToPoint {
  /** @internal */
  readonly collectives: Collectives
  /** @internal Every blocking call fills in this one. */
  readonly invocation: Invocation
  readonly #repeats: Repeats

  /** @internal */
  constructor(context: Context, settings: Settings) {
    super(context)
    this.collectives = new Collectives(context, settings)
    this.#repeats = new Repeats(this.collectives)
    this.invocation = newInvocation(context, true)
  }

  /** Returns once every rank has called it. */
  barrier(): void {
    if (!this.#repeated('barrier', undefined, undefined, undefined, 0))
      this.#runAndNote(this.invoke('barrier').barrier())
  }

  /** Copies the root's buffer, by default rank 0's, into everyone else's. */
  bcast(buffer: MpiBuffer, root = 0): void {
    if (!this.#repeated('bcast', undefined, buffer, undefined, root))
      this.#runAndNote(this.invoke('bcast').bcast(buffer, root))
  }

  /** The root receives every rank's `send`, end to end in rank order. */
  gather(send: MpiBuffer | InPlace, recv: MpiBuffer | null, root = 0): void {
    if (!this.#repeated('gather', send, recv, undefined, root))
      this.#runAndNote(this.invoke('gather').gather(send, recv, root))
  }

  /** As `gather`, into blocks of any size. */
  gatherv(send: MpiBuffer | InPlace | null, recv: Blocks | null, root = 0): void {
    this.run(this.invoke('gatherv').gatherv(send, recv, root))
  }

  /** The root's `send` is cut into equal blocks, and rank `r` receives block `r`. */
  scatter(send: MpiBuffer | null, recv: MpiBuffer | InPlace, root = 0): void {
    if (!this.#repeated('scatter', send, recv, undefined, root))
      this.#runAndNote(this.invoke('scatter').scatter(send, recv, root))
  }

  /** As `scatter`, from blocks of any size. */
  scatterv(send: Blocks | null, recv: MpiBuffer | InPlace | null, root = 0): void {
    this.run(this.invoke('scatterv').scatterv(send, recv, root))
  }

  /** Every rank receives every rank's `send`, end to end in rank order. */
  allgather(send: MpiBuffer | InPlace, recv: MpiBuffer): void {
    if (!this.#repeated('allgather', send, recv, undefined, 0))
      this.#runAndNote(this.invoke('allgather').allgather(send, recv))
  }

  /** As `allgather`, into blocks of any size. */
  allgatherv(send: MpiBuffer | InPlace | null, recv: Blocks): void {
    this.run(this.invoke('allgatherv').allgatherv(send, recv))
  }

  /** Block `j` of rank `i`'s `send` becomes block `i` of rank `j`'s `recv`. */
  alltoall(send: MpiBuffer | InPlace, recv: MpiBuffer): void {
    if (!this.#repeated('alltoall', send, recv, undefined, 0))
      this.#runAndNote(this.invoke('alltoall').alltoall(send, recv))
  }

  /** As `alltoall`, with blocks of any size. */
  alltoallv(send: Blocks | InPlace, recv: Blocks): void {
    this.run(this.invoke('alltoallv').alltoallv(send, recv))
  }

  /** As `alltoall`, with a buffer of any size and type for each rank. */
  alltoallw(sends: readonly (MpiBuffer | null)[] | InPlace, recvs: readonly (MpiBuffer | null)[]): void {
    this.run(this.invoke('alltoallw').alltoallw(sends, recvs))
  }

  /** The root receives all ranks' `send`, combined element by element. */
  reduce(send: MpiBuffer | InPlace, recv: MpiBuffer | null, op: Op, root = 0): void {
    if (!this.#repeated('reduce', send, recv, op, root))
      this.#runAndNote(this.invoke('reduce').reduce(send, recv, op, root))
  }

  /** As `reduce`, and every rank receives the result, with the same bits. */
  allreduce(send: MpiBuffer | InPlace, recv: MpiBuffer, op: Op): void {
    if (!this.#repeated('allreduce', send, recv, op, 0))
      this.#runAndNote(this.invoke('allreduce').allreduce(send, recv, op))
  }

  /** Rank `r` receives the reduction of ranks 0 to `r`. */
  scan(send: MpiBuffer | InPlace, recv: MpiBuffer, op: Op): void {
    if (!this.#repeated('scan', send, recv, op, 0)) this.#runAndNote(this.invoke('scan').scan(send, recv, op))
  }

  /** Rank `r` receives the reduction of ranks 0 to `r − 1`, and rank 0 nothing. */
  exscan(send: MpiBuffer | InPlace, recv: MpiBuffer | null, op: Op): void {
    this.run(this.invoke('exscan').exscan(send, recv, op))
  }

  /** Reduces, then gives rank `r` block `r` of the result. In place, that block replaces the start of `recv`. */
  reduceScatterBlock(send: MpiBuffer | InPlace, recv: MpiBuffer, op: Op): void {
    if (!this.#repeated('reduceScatterBlock', send, recv, op, 0))
      this.#runAndNote(this.invoke('reduceScatterBlock').reduceScatterBlock(send, recv, op))
  }

  /** As `reduceScatterBlock`, with blocks of any size. In place, pass the blocks as `recv`. */
  reduceScatter(send: Blocks | InPlace, recv: MpiBuffer | Blocks | null, op: Op): void {
    this.run(this.invoke('reduceScatter').reduceScatter(send, recv, op))
  }

  /** On a grid or graph: sends `send` to each destination, and receives a block from each source. */
  neighborAllgather(send: MpiBuffer, recv: MpiBuffer | null): void {
    this.run(this.invoke('neighborAllgather').neighborAllgather(send, recv))
  }

  /** As `neighborAllgather`, into blocks of any size. */
  neighborAllgatherv(send: MpiBuffer, recv: Blocks): void {
    this.run(this.invoke('neighborAllgatherv').neighborAllgatherv(send, recv))
  }

  /** On a grid or graph: sends a block to each destination, and receives one from each source. */
  neighborAlltoall(send: MpiBuffer | null, recv: MpiBuffer | null): void {
    this.run(this.invoke('neighborAlltoall').neighborAlltoall(send, recv))
  }

  /** As `neighborAlltoall`, with blocks of any size. */
  neighborAlltoallv(send: Blocks, recv: Blocks): void {
    this.run(this.invoke('neighborAlltoallv').neighborAlltoallv(send, recv))
  }

  /** As `neighborAlltoall`, with a buffer of any size and type for each neighbour. */
  neighborAlltoallw(sends: readonly (MpiBuffer | null)[], recvs: readonly (MpiBuffer | null)[]): void {
    this.run(this.invoke('neighborAlltoallw').neighborAlltoallw(sends, recvs))
  }

  /** @internal */
  invoke(collective: Collective): Invocation {
    this.enter(collective)
    return this.invocation
  }

  #repeated(collective: Collective, send: unknown, recv: unknown, op: unknown, root: number): boolean {
    this.enter(collective)
    return this.#repeats.run(collective, send, recv, op, root)
  }

  #runAndNote(invocation: Invocation): void {
    this.#repeats.remember(invocation)
    this.run(invocation)
  }

  /** @internal */
  run(invocation: Invocation): void {
    const { send, recv } = invocation
    this.collectives.run(this.collectives.prepare(invocation), send, recv)
    send.release()
    recv.release()
  }
}

export type CollectiveName = Collective & keyof BlockingCollectives
type Deferred<C extends CollectiveName> = (...args: Parameters<BlockingCollectives[C]>) => MpiRequest<void>

/** Each collective also starts without blocking, as `iallreduce`, and makes a persistent request, as `allreduceInit`. */
export type DeferredCollectives = { [C in CollectiveName as `i${C}` | `${C}Init`]: Deferred<C> }

/** Checks any collective's arguments. */
export function invocationOf(
  context: Context,
  collective: CollectiveName,
  args: unknown[],
  blocking: boolean,
): Invocation {
  const invocation = newInvocation(context, blocking)
  return (invocation[collective] as (...args: unknown[]) => Invocation)(...args)
}

function deferred(collective: CollectiveName, call: string, persistent: boolean): Deferred<CollectiveName> {
  return function (this: BlockingCollectives, ...args: unknown[]) {
    const { collectives } = this
    const invocation = invocationOf(this.enter(call), collective, args, false)
    const send = invocation.send.checkHoldable()
    const recv = invocation.recv.checkHoldable()
    const prepared = collectives.prepare(invocation)
    const begin = persistent ? collectives.persist(prepared, send, recv) : () => collectives.start(prepared, send, recv)
    return new MpiRequest(
      { call, engine: this.context.engine, regions: [send, recv], begin, result: () => collectives.audit() },
      persistent,
    )
  }
}

for (const collective of COLLECTIVES as readonly CollectiveName[]) {
  for (const [call, persistent] of [
    [`i${collective}`, false],
    [`${collective}Init`, true],
  ] as const) {
    const value = deferred(collective, call, persistent)
    Object.defineProperty(BlockingCollectives.prototype, call, { value, writable: true, configurable: true })
  }
}
