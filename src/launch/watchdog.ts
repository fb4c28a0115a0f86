// The entry point of the thread that enforces `--timeout` on a rank that tsmpi did not start.
import { workerData } from 'node:worker_threads'
import { afterTimeLimit, formatFailure } from './failure.ts'
import { writeFully } from './output.ts'

afterTimeLimit(workerData, (failure) => {
  writeFully(2, Buffer.from(formatFailure(failure)))
  process.kill(process.pid, 'SIGKILL')
})
