import { appendFileSync } from 'node:fs'
import { type Communicator, type MpiRequest, mca, testAll, testAny, testSome, waitAll, waitAny, waitSome } from 'tsmpi'
import { type ElementType, TestBuffer } from './buffers.ts'
import { Random } from './random.ts'

type Requests = MpiRequest<unknown>[]

function sleep(milliseconds: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds)
}

export function until<T>(attempt: () => T | undefined | false): T {
  for (const start = performance.now(); ; ) {
    const result = attempt()
    if (result) return result
    if (performance.now() - start > 0.5) sleep(0.05)
  }
}

function collect(requests: Requests, some: () => number): void {
  for (let left = requests.length; left > 0; ) left -= until(some)
}

const COMPLETIONS: Record<string, (requests: Requests) => unknown> = {
  wait: (requests) => requests.map((request) => request.wait()),
  test: (requests) => requests.map((request) => until(() => request.test())),
  await: (requests) => Promise.all(requests),
  waitAll: (requests) => waitAll(requests),
  testAll: (requests) => until(() => testAll(requests)),
  waitAny: (requests) => collect(requests, () => (waitAny(requests) ? 1 : 0)),
  testAny: (requests) => collect(requests, () => (testAny(requests) ? 1 : 0)),
  waitSome: (requests) => collect(requests, () => waitSome(requests).length),
  testSome: (requests) => collect(requests, () => testSome(requests).length),
}

/** A neighbour, and the key under which the sending end made its block. */
export interface Link {
  peer: number
  key: number
}

/** One rank's part in a program on one communicator. */
export class Scene {
  readonly comm: Communicator
  /** Draws the same numbers on every rank, so all of them must draw alike. */
  readonly shared: Random
  /** For choices that no other rank needs to know. */
  own: Random
  /** A file of this rank's steps, which says where it was however the job ends. */
  readonly log: string
  neighbors: { sources: Link[]; destinations: Link[] } | undefined
  readonly native = Boolean(mca.get('native_launcher'))
  pool = new Map<string, TestBuffer[]>()
  /** The higher, the rarer the delays. */
  calm: number
  readonly #timing: Random
  #pending: [MpiRequest<unknown>, () => void][] = []

  constructor(comm: Communicator, seed: number, log: string) {
    this.comm = comm
    this.shared = new Random(seed)
    this.own = new Random(seed, comm.rank)
    this.#timing = new Random(comm.rank, seed, 0)
    this.calm = [8, 64, 512][seed % 3]
    this.log = log
  }

  note(step: string): void {
    appendFileSync(this.log, `${this.comm.name} of ${this.comm.size}: ${step}\n`)
  }

  /** A number of elements near the size at which some protocol changes, such that `copies` of it stay affordable. */
  count({ datatype: { size } }: ElementType, copies: number): number {
    const { shared } = this
    const limits = ['threads_eager_limit', 'threads_share_limit', 'threads_staging_limit', 'coll_sm_slice_limit']
    const bytes = limits.map((name) => Number(mca.get(name)))
    bytes.push(
      0,
      32,
      32 * size,
      shared.below(300),
      2 ** shared.below(18),
      shared.below(2 ** 16),
      bytes[3] * this.comm.size,
    )
    const budget = shared.oneIn(40) ? 2 ** 22 : 2 ** 16
    const near = shared.pick(bytes.filter((each) => (each / size) * copies <= budget))
    return Math.max(0, Math.floor(near / size) + shared.below(3) - 1)
  }

  /** The longer delays let the other ranks park. */
  dawdle(): void {
    const timing = this.#timing
    if (timing.oneIn(this.calm * this.comm.size)) sleep(timing.oneIn(16) ? 15 : timing.below(10) / 20)
  }

  /** The first free buffer of this shape, so that loops meet the same arrays again. Give it back through `lent`. */
  borrow(type: ElementType, count: number): TestBuffer {
    const key = `${count} ${type.Array.name}`
    const buffers = this.pool.get(key) ?? []
    const buffer = buffers.find(({ lent }) => !lent) ?? buffers[buffers.push(new TestBuffer(this.own, type, count)) - 1]
    this.pool.set(key, buffers)
    buffer.lent = true
    return buffer
  }

  /** Leaves a request in flight until the next `settle`. */
  defer(request: MpiRequest<unknown>, check: () => void = () => {}): void {
    this.#pending.push([request, check])
  }

  async settle(quietly = false): Promise<void> {
    const pending = this.own.shuffled(this.#pending.splice(0))
    const [name, complete] = this.own.entry(COMPLETIONS)
    if (pending.length > 0 && !quietly) this.note(`${name} for ${pending.length} requests`)
    this.dawdle()
    await complete(pending.map(([request]) => request))
    for (const [, check] of pending) check()
  }
}
