import { Worker } from 'node:worker_threads'
import { MpiError } from '../errors.ts'

/** Counts itself in word 0, then spins until word 1 is set. */
const SPINNER = `
const words = require('node:worker_threads').workerData
Atomics.add(words, 0, 1)
Atomics.notify(words, 0)
while (Atomics.load(words, 1) === 0);`

const START_MILLISECONDS = 30_000

/** Runs `work` while `count` other threads compute. */
export function underLoad<T>(count: number, work: () => T): T {
  const words = new Int32Array(new SharedArrayBuffer(8))
  try {
    for (let started = 0; started < count; started++) {
      new Worker(SPINNER, { eval: true, workerData: words, execArgv: [], env: {} }).unref()
      if (Atomics.wait(words, 0, started, START_MILLISECONDS) === 'timed-out')
        throw new MpiError('ERR_OTHER', 'measure could not start a thread to load the CPUs.')
    }
    return work()
  } finally {
    Atomics.store(words, 1, 1)
  }
}
