// Ranks that are threads share one copy of a driver, and some drivers (PoCL 3 is one) crash if two start them at once.
import { getEnvironmentData, setEnvironmentData } from 'node:worker_threads'

const KEY = 'tsmpi driver lock'
const FREE = 0
const HELD = 1

/** Gives one lock to all the workers that this thread starts from now on. */
export function shareDriverLock(): void {
  setEnvironmentData(KEY, new SharedArrayBuffer(4))
}

/** A rank that dies ends its process, so the lock is never left held. */
export function withDriverLock<T>(start: () => T): T {
  const memory = getEnvironmentData(KEY) as SharedArrayBuffer | undefined
  if (memory === undefined) return start()
  const word = new Int32Array(memory)
  while (Atomics.compareExchange(word, 0, FREE, HELD) !== FREE) Atomics.wait(word, 0, HELD)
  try {
    return start()
  } finally {
    Atomics.store(word, 0, FREE)
    Atomics.notify(word, 0, 1)
  }
}
