// The entry point of a process that is one rank.
import { Worker } from 'node:worker_threads'
import { createNotice } from '../check/notice.ts'
import { postCalls } from '../check/post-calls.ts'
import { engine } from '../mpi/world.ts'
import { type Failure, formatFailure, LAST_WORDS_MILLISECONDS } from './failure.ts'
import { linkToCaller } from './native-link.ts'
import { createOutputMemory, Output, rankTag, sleep, writeFully } from './output.ts'
import { specFromArguments } from './protocol.ts'
import { runRank } from './rank.ts'
import { replaceOutput } from './streams.ts'
import type { Watch } from './watchdog.ts'

const spec = specFromArguments()
const { abort, world } = engine
const caller = spec.mode === 'run' ? undefined : linkToCaller()

if (spec.tagOutput) {
  const output = new Output(createOutputMemory(1), (_, descriptor) => rankTag(world.rank, descriptor))
  replaceOutput((descriptor, bytes) => output.write(0, descriptor, bytes, true))
}
if (spec.redirected) process.stdout.isTTY = false

if (spec.timeLimit || spec.check) {
  const workerData: Watch = { timeLimit: spec.timeLimit, check: spec.check, rank: world.rank, notice: createNotice() }
  new Worker(new URL('./watchdog.cjs', import.meta.url), { workerData }).unref()
  postCalls(workerData.notice, spec.check)
}

function fail(failure: Failure, patience = 0): never {
  if (caller) caller.report(failure)
  else writeFully(2, Buffer.from(formatFailure(failure)))
  sleep(patience)
  return abort(failure.status)
}

runRank(spec, {
  caller,
  leave: () => (process as unknown as { reallyExit(status: number): never }).reallyExit(0),
  exit: (failure) => fail(failure, world.members.length > 1 ? LAST_WORDS_MILLISECONDS : 0),
  fail,
})
