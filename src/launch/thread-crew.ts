import { availableParallelism } from 'node:os'
import { Worker } from 'node:worker_threads'
import { createJobMemory } from '../engine/threads/job-memory.ts'
import type { Crew, Host } from './crew.ts'
import { type Failure, thrownFailure } from './failure.ts'
import { createOutputMemory, Output, rankTag } from './output.ts'
import type { JobSpec } from './protocol.ts'

export interface RankData {
  readonly spec: JobSpec
  readonly outputMemory: SharedArrayBuffer
  readonly tsmpiSeat: { readonly memory: SharedArrayBuffer; readonly rank: number }
}

export type RankNews =
  | { readonly kind: 'result'; readonly result: Uint8Array }
  | { readonly kind: 'failure'; readonly failure: Failure }
  | { readonly kind: 'left' }

/** Explains a worker that Node could not start, or stopped. */
function workerFailure(rank: number, error: NodeJS.ErrnoException): Failure {
  if (error.code !== 'ERR_WORKER_OUT_OF_MEMORY') return thrownFailure(rank, error)
  const message = 'ran out of heap memory. Keep less, or raise the limit: NODE_OPTIONS=--max-old-space-size=MEGABYTES.'
  return { ...thrownFailure(rank, error), message, printed: undefined }
}

/** Starts each rank as a worker of this process. */
export function startThreads(spec: JobSpec, host: Host): Crew {
  const size = spec.ranks ?? availableParallelism()
  const memory = createJobMemory(size)
  const outputMemory = createOutputMemory(size)
  const output = new Output(outputMemory, spec.tagOutput ? rankTag : undefined)
  const results = new Map<number, Uint8Array>()
  let running = size

  function collect(rank: number, result: Uint8Array): void {
    if (results.set(rank, result).size < size) return
    host.answer(workers.map((_, each) => results.get(each) as Uint8Array))
    results.clear()
  }

  const workers = Array.from({ length: size }, (_, rank) => {
    const workerData: RankData = { spec, outputMemory, tsmpiSeat: { memory, rank } }
    // Ranks print by themselves, so their streams are not piped to this thread's.
    return new Worker(new URL('./thread-rank.cjs', import.meta.url), { workerData, stdout: true, stderr: true })
      .on('message', (news: RankNews) => {
        if (news.kind === 'result') collect(rank, news.result)
        if (news.kind === 'failure') host.end(news.failure)
        if (news.kind === 'left' && --running === 0) host.end()
      })
      .on('error', (error) => host.end(workerFailure(rank, error)))
      .on('exit', (status) => host.end({ status: status || 1, rank, message: 'its thread stopped' }))
  })

  return {
    order(order) {
      for (const worker of workers) worker.postMessage(order)
    },
    stop: (report, failure) => output.close(report, failure?.rank),
  }
}
