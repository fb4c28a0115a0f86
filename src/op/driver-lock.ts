// Ranks that are threads share one copy of a driver, so they use it in turn. Some drivers (PoCL 3 is one) crash if two
// threads start them at once, and a rank must not unpin memory that another's device is reading.
import { getEnvironmentData, setEnvironmentData } from 'node:worker_threads'

const KEY = 'tsmpi driver lock'
const FREE = 0
const HELD = 1

let word: Int32Array | undefined

function lockWord(): Int32Array {
  word ??= new Int32Array((getEnvironmentData(KEY) as SharedArrayBuffer | undefined) ?? new SharedArrayBuffer(4))
  return word
}

/** Gives one lock to all the workers that this thread starts from now on. */
export function shareDriverLock(): void {
  setEnvironmentData(KEY, new SharedArrayBuffer(4))
}

export function driverIsBusy(): boolean {
  return Atomics.load(lockWord(), 0) === HELD
}

/** A rank that dies ends its process, so the lock is never left held. */
export function withDriverLock<T>(use: () => T): T {
  const lock = lockWord()
  while (Atomics.compareExchange(lock, 0, FREE, HELD) !== FREE) Atomics.wait(lock, 0, HELD)
  try {
    return use()
  } finally {
    Atomics.store(lock, 0, FREE)
    Atomics.notify(lock, 0, 1)
  }
}
