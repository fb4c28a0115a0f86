// Node tears down a worker that runs out of heap, arrays and all, and only then tells the main thread: a peer that is
// copying from those arrays would crash first. No JavaScript runs in such a worker any more, so two C functions are
// made its clean-up hooks. `time` marks the rank's slot, and `sleep` holds the teardown while the host ends the job.
import { createRequire } from 'node:module'

const HOLD_SECONDS = 30
const LOOK_EVERY_MS = 100

/** In a rank. `slots` has one for each rank, in shared memory. */
export function markOnCollapse(slots: BigInt64Array, rank: number): void {
  if (process.platform === 'win32') return
  // Not imported, since the host has no other use for it.
  const koffi: typeof import('koffi') = createRequire(import.meta.url)('koffi')
  const own = koffi.load(null)
  const addHook = own.func('int napi_add_env_cleanup_hook(void *, void *, uintptr_t)')
  // The last one added runs first.
  addHook(koffi.node.env, own.symbol('sleep'), HOLD_SECONDS)
  addHook(koffi.node.env, own.symbol('time'), koffi.address(slots.subarray(rank)))
}

/** In the host. Gives the slots. */
export function watchForCollapse(size: number, onCollapse: (rank: number) => void): BigInt64Array {
  const slots = new BigInt64Array(new SharedArrayBuffer(8 * size))
  setInterval(() => {
    const rank = slots.findIndex((slot) => slot !== 0n)
    if (rank >= 0) onCollapse(rank)
  }, LOOK_EVERY_MS).unref()
  return slots
}
