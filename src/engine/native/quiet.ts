import { readdirSync, readFileSync } from 'node:fs'

const PATIENCE_MS = 500

function isBusy(thread: string): boolean {
  try {
    return /\) [RD] /.test(readFileSync(`/proc/self/task/${thread}/stat`, 'latin1'))
  } catch {
    // It has ended.
    return false
  }
}

/**
 * As they start, Open MPI and UCX overwrite the first instructions of `munmap` and `madvise`. A thread that is inside
 * one of those, as V8's helpers often are, would return into the middle of the new code. They soon run out of work.
 */
export function awaitQuietThreads(): void {
  if (process.platform !== 'linux') return
  const others = readdirSync('/proc/self/task').filter((thread) => thread !== String(process.pid))
  const nap = new Int32Array(new SharedArrayBuffer(4))
  for (let waited = 0; waited < PATIENCE_MS && others.some(isBusy); waited++) Atomics.wait(nap, 0, 0, 1)
}
