import { checkOptions, current, MpiError } from '../errors.ts'
import { failureToError, formatFailure } from './failure.ts'
import { Job } from './job.ts'
import { checkJobOptions, type JobOptions } from './options.ts'
import { type JobPlan, planJob } from './plan.ts'
import { decode, encode } from './protocol.ts'

/** Ranks that stay up between jobs. `R` is a rank's result. */
export interface Pool<R = unknown> extends AsyncDisposable {
  /**
   * Queues a job: every rank's default export is called with a copy of `data`. Resolves to the results in rank order.
   * A job that fails or is cancelled rejects as `launch` does, and the next one gets fresh ranks.
   */
  run(data?: unknown, options?: { readonly signal?: AbortSignal }): Promise<R[]>
  /** Waits for the jobs that are queued, then ends the ranks. */
  close(): Promise<void>
}

/** Settles as `work` does, or rejects with the signal's reason as soon as it aborts. */
function orAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason)
    signal.addEventListener('abort', abort)
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort))
  })
}

class RankPool<R> implements Pool<R> {
  readonly #plan: JobPlan
  readonly #signal: AbortSignal | undefined
  #job: Job
  #busy = false
  /** Settles when the last job in the queue has. */
  #queue: Promise<unknown> = Promise.resolve()
  #closing: Promise<void> | undefined

  constructor(plan: JobPlan, signal: AbortSignal | undefined) {
    this.#plan = plan
    this.#signal = signal
    this.#job = this.#start()
  }

  #start(): Job {
    const job = new Job(this.#plan, this.#signal)
    job.ended.then((failure) => {
      const expected = this.#busy || this.#closing || this.#signal?.aborted
      if (failure && !expected) process.emitWarning(`A pool failed between jobs. ${formatFailure(failure).trimEnd()}`)
    })
    return job
  }

  /** Waits for the ranks to answer. An idle pool does not keep its caller's process alive. */
  async answer(signal?: AbortSignal): Promise<Uint8Array[]> {
    const job = this.#job
    this.#busy = true
    job.keepAlive(true)
    try {
      return await job.nextResults(signal)
    } finally {
      this.#busy = false
      job.keepAlive(false)
    }
  }

  async run(data?: unknown, options: { readonly signal?: AbortSignal } = {}): Promise<R[]> {
    current.call = 'pool.run'
    checkOptions(options, ['signal'])
    checkJobOptions(options, [])
    const { signal } = options
    if (this.#closing) throw new MpiError('ERR_ARG', 'The pool is closed. Create another with createPool().')
    signal?.throwIfAborted()
    const order = { kind: 'task', data: encode(data, "The job's data") } as const
    const turn = this.#queue.then(async () => {
      signal?.throwIfAborted()
      if (this.#job.over) {
        this.#job = this.#start()
        await this.answer(signal)
      }
      this.#job.order(order)
      return this.answer(signal)
    })
    this.#queue = turn.catch(() => {}).then(() => {})
    return (await orAborted(turn, signal)).map((result) => decode(result))
  }

  close(): Promise<void> {
    this.#closing ??= this.#queue.then(async () => {
      const job = this.#job
      if (job.over) return
      job.keepAlive(true)
      job.order({ kind: 'close' })
      const failure = await job.ended
      if (failure && !this.#signal?.aborted) throw failureToError(failure)
    })
    return this.#closing
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }
}

/**
 * Starts ranks that load a module once and then run its default export for each job. Resolves when all have loaded it.
 *
 * ```ts
 * const pool = await createPool<number>(new URL('./sum.ts', import.meta.url), { ranks: 4 })
 * const sums = await pool.run([1, 2, 3])
 * await pool.close()
 * ```
 */
export async function createPool<R = unknown>(url: string | URL, options: JobOptions = {}): Promise<Pool<R>> {
  const pool = new RankPool<R>(await planJob('pool', url, options), options.signal)
  await pool.answer()
  return pool
}
