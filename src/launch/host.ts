// The entry point of the process that holds a job's ranks. Its main thread runs no rank, so it is always free to end
// the job.
import { sum } from '../numbers.ts'
import type { Crew, Host } from './crew.ts'
import { afterTimeLimit, signalFailure, thrownFailure } from './failure.ts'
import { startMpirun } from './mpirun-crew.ts'
import { type Answer, checkSendable, type Order, specFromArguments } from './protocol.ts'
import { startThreads } from './thread-crew.ts'

const spec = specFromArguments()
let crew: Crew | undefined
let ending = false

function tell(answer: Answer, whenSent: () => void = () => {}): void {
  process.send?.(answer, undefined, undefined, whenSent)
}

const host: Host = {
  answer(results) {
    checkSendable(sum(results.map(({ length }) => length)), "The ranks' results")
    tell({ kind: 'results', results })
  },
  async end(failure) {
    if (ending) return
    ending = true
    try {
      await crew?.stop(failure)
    } finally {
      // An orderly exit would free one rank's memory while another still copies from it.
      tell({ kind: 'end', failure }, () => process.kill(process.pid, 'SIGKILL'))
    }
  },
}

process.on('uncaughtException', (error) => host.end(thrownFailure(undefined, error)))
for (const signal of ['SIGTERM', 'SIGHUP'] as const) process.on(signal, () => host.end(signalFailure(signal)))
// Ctrl-C reaches a program that has started a job too, and that may want the job to finish first.
process.on('SIGINT', () => spec.mode === 'run' && host.end(signalFailure('SIGINT')))
process.on('disconnect', () => host.end({ status: 1, message: 'the process that started the job has gone' }))
process.on('message', (order: Order) => crew?.order(order))
if (spec.timeLimit) {
  afterTimeLimit(spec.timeLimit, async (failure) => {
    host.end({ ...failure, message: [failure.message, ...((await crew?.whereabouts()) ?? [])].join('\n') })
  })
}
const start = spec.engine === 'threads' ? startThreads : startMpirun
crew = start(spec, host)
