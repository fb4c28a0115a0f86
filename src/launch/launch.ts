import { MpiError } from '../errors.ts'
import { failureToError } from './failure.ts'
import { Job } from './job.ts'
import { type JobOptions, planJob } from './options.ts'
import { decode, encode } from './protocol.ts'

export interface LaunchOptions extends JobOptions {
  /** Each rank's default export is called with a copy of this. */
  readonly data?: unknown
}

/** @internal */
export function encodeData(data: unknown): Uint8Array {
  try {
    return encode(data)
  } catch (cause) {
    const message = `The job's data cannot be sent: ${(cause as Error).message} Pass what structuredClone can copy.`
    throw new MpiError('ERR_TYPE', message, { cause })
  }
}

/**
 * Runs a module as a job in a child process, and resolves to what its default export returned on each rank, in rank
 * order. Rejects with `ERR_RANK_FAILED`, whose `rank` and `cause` say who failed and how.
 *
 * ```ts
 * const sums = await launch<number>(new URL('./sum.ts', import.meta.url), { ranks: 4, data: [1, 2, 3] })
 * ```
 */
export async function launch<R = unknown>(url: string | URL, options: LaunchOptions = {}): Promise<R[]> {
  const { spec, env } = planJob('launch', url, options)
  const { signal } = options
  const data = encodeData(options.data)
  signal?.throwIfAborted()

  const job = new Job(spec, env)
  let results: Uint8Array[] = []
  job.onResults = (answered) => {
    results = answered
  }
  job.order({ kind: 'task', data })
  const cancel = (): void => job.stop()
  signal?.addEventListener('abort', cancel)
  const { failure } = await job.ended
  signal?.removeEventListener('abort', cancel)

  signal?.throwIfAborted()
  if (failure) throw failureToError(failure)
  return results.map((result) => decode(result))
}
