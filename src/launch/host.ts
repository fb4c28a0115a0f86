// The entry point of the process that holds a job's ranks. Its main thread runs no rank, so it is always free to end
// the job.
import type { Crew, Host } from './crew.ts'
import { type Failure, formatFailure, signalFailure, thrownFailure } from './failure.ts'
import { type Answer, type Order, specFromArguments } from './protocol.ts'
import { startThreads } from './thread-crew.ts'

const spec = specFromArguments()
let crew: Crew | undefined
let ending = false

function tell(answer: Answer): Promise<unknown> {
  return new Promise((sent) => process.send?.(answer, undefined, undefined, sent))
}

let told: Promise<unknown> | undefined
const host: Host = {
  answer(results) {
    told = tell({ kind: 'results', results })
  },
  async end(failure) {
    if (ending) return
    ending = true
    const { exitAtOnce } = await libc
    const quiet = !failure || spec.mode !== 'run' || failure.status === signalFailure('SIGPIPE').status
    await crew?.stop(quiet ? '' : formatFailure(failure), failure)
    await (failure ? tell({ kind: 'failure', failure }) : told)
    exitAtOnce(failure?.status ?? 0)
  },
}

process.on('uncaughtException', (error) => host.end({ ...thrownFailure(0, error), rank: undefined }))
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) process.on(signal, () => host.end(signalFailure(signal)))
process.on('disconnect', () => host.end({ status: 1, message: 'the process that started the job has gone' }))
process.on('message', (order: Order) => crew?.order(order))
if (spec.timeoutSeconds) {
  const failure: Failure = { status: 1, message: `the job passed its time limit of ${spec.timeoutSeconds} s` }
  setTimeout(() => host.end(failure), Math.min(spec.timeoutSeconds * 1000, 2 ** 31 - 1))
}

// Loaded while the ranks start, not before.
const libc = import('../datatype/libc.ts')
crew = startThreads(spec, host)
