import { equal } from 'node:assert/strict'
import { MAX, type MpiWindow, SUM, world } from 'tsmpi'
import type { Loop, Work } from '../../harness/suite.ts'
import { consume, rewrite } from '../touch.ts'
import { verifierOf } from './buffers.ts'

type Window = MpiWindow<Float64Array>

const { rank } = world
let warm = false

/** As the harness does for messages, shows windows the many types of array that a real program has. */
export function warmUpWindows(): void {
  if (warm) return
  warm = true
  for (const Type of [Float32Array, Int32Array, Uint8Array, Int16Array, BigInt64Array]) {
    const window = world.allocateWindow<InstanceType<typeof Type>>(Type, 40)
    for (let pass = 0; pass < 20; pass++) {
      const array = new Type(pass % 2 ? 2 : 40)
      for (const access of [window.put, window.get]) {
        window.lock(rank)
        access.call(window, array, rank)
        window.unlock(rank)
      }
      window.lockAll()
      window.raccumulate(array, rank, 0, SUM).wait()
      window.fetchAndOp(1, rank, 0, SUM)
      window.unlockAll()
    }
    window.free()
  }
}

// Each step is written out, as the C peer's macros are: a chain of shared closures would cost as much as the calls.
type Stepper = (window: Window, array: Float64Array, target: number) => Loop['step']

/** Each rank writes into the other's window. */
function writing(stepper: Stepper): Work {
  return (bytes) => {
    warmUpWindows()
    const window = world.allocateWindow(Float64Array, bytes / 8)
    return {
      step: stepper(window, new Float64Array(bytes / 8), 1 - rank),
      verify: verifierOf({ read: window.array, sources: [[1 - rank]] }),
      close: () => window.free(),
    }
  }
}

/** Each rank reads the other's window, which holds its rank plus one. */
function reading(stepper: Stepper): Work {
  return (bytes) => {
    warmUpWindows()
    const window = world.allocateWindow(Float64Array, bytes / 8)
    window.array.fill(rank + 1)
    world.barrier()
    const read = new Float64Array(bytes / 8)
    return {
      step: stepper(window, read, 1 - rank),
      verify: () => equal(read.at(-1), 2 - rank),
      close: () => window.free(),
    }
  }
}

/** Each rank counts the iterations in the other's window; `count` gives the old value. */
function counting(count: (window: MpiWindow<Int32Array>, target: number, iteration: number) => number): () => Loop {
  return () => {
    warmUpWindows()
    const window = world.allocateWindow(Int32Array, 16)
    const target = 1 - rank
    let old: number
    window.lockAll()
    return {
      step(iteration) {
        old = count(window, target, iteration)
        window.flush(target)
      },
      verify: (iteration) => equal(old, iteration),
      close() {
        window.unlockAll()
        window.free()
      },
    }
  }
}

export const transferWorks: Record<string, Work> = {
  put: writing((window, array, target) => (iteration) => {
    rewrite(array, iteration + rank)
    window.lock(target, { shared: true })
    window.put(array, target)
    window.unlock(target)
  }),
  rput: writing((window, array, target) => (iteration) => {
    rewrite(array, iteration + rank)
    window.lock(target, { shared: true })
    window.rput(array, target).wait()
    window.unlock(target)
  }),
  accumulate: writing((window, array, target) => (iteration) => {
    rewrite(array, iteration + rank)
    window.lock(target, { shared: true })
    window.accumulate(array, target, 0, MAX)
    window.unlock(target)
  }),
  raccumulate: writing((window, array, target) => (iteration) => {
    rewrite(array, iteration + rank)
    window.lock(target, { shared: true })
    window.raccumulate(array, target, 0, MAX).wait()
    window.unlock(target)
  }),
  get: reading((window, array, target) => () => {
    window.lock(target, { shared: true })
    window.get(array, target)
    window.unlock(target)
    consume(array)
  }),
  rget: reading((window, array, target) => () => {
    window.lock(target, { shared: true })
    window.rget(array, target).wait()
    window.unlock(target)
    consume(array)
  }),
  getAccumulate: reading((window, array, target) => {
    const zeros = new Float64Array(array.length)
    return () => {
      window.lock(target, { shared: true })
      window.getAccumulate(zeros, array, target, 0, SUM)
      window.unlock(target)
      consume(array)
    }
  }),
  fence: writing((window, array, target) => (iteration) => {
    rewrite(array, iteration + rank)
    window.fence()
    window.put(array, target)
    window.fence()
  }),
  post: writing((window, array, target) => {
    const other = world.group.include([target])
    return (iteration) => {
      rewrite(array, iteration + rank)
      window.post(other)
      window.start(other)
      window.put(array, target)
      window.complete()
      window.wait()
    }
  }),
}

export const atomicWorks: Record<string, Work> = {
  fetchAndOp: counting((window, target) => window.fetchAndOp(1, target, 0, SUM)),
  compareAndSwap: counting((window, target, iteration) => window.compareAndSwap(iteration, iteration + 1, target, 0)),
}
