import { equal } from 'node:assert/strict'
import { MAX, type MpiWindow, SUM, world } from 'tsmpi'
import type { Loop, Work } from '../../harness/suite.ts'
import { loopOver, verifierOf } from './buffers.ts'

type Window = MpiWindow<Float64Array>
type Access = (window: Window, array: Float64Array, target: number) => unknown

/** Each rank writes into the other's window, in an epoch that `access` opens and closes. */
function writing(access: Access): Work {
  return (bytes) => {
    const window = world.allocateWindow(Float64Array, bytes / 8)
    const written = new Float64Array(bytes / 8)
    const target = 1 - world.rank
    return {
      ...loopOver(() => access(window, written, target), { written }),
      verify: verifierOf({ read: window.array, sources: [[target]] }),
      close: () => window.free(),
    }
  }
}

function locked(access: Access): Access {
  return (window, array, target) => {
    window.lock(target, { shared: true })
    access(window, array, target)
    window.unlock(target)
  }
}

/** Each rank reads the other's window, which holds its rank plus one. */
function reading(access: Access): Work {
  return (bytes) => {
    const window = world.allocateWindow(Float64Array, bytes / 8)
    window.array.fill(world.rank + 1)
    world.barrier()
    const read = new Float64Array(bytes / 8)
    const target = 1 - world.rank
    const lockedAccess = locked(access)
    return {
      ...loopOver(() => lockedAccess(window, read, target), { read }),
      verify: () => equal(read.at(-1), target + 1),
      close: () => window.free(),
    }
  }
}

/** Each rank counts the iterations in the other's window; `count` gives the old value. */
function counting(count: (window: MpiWindow<Int32Array>, target: number, iteration: number) => number): () => Loop {
  return () => {
    const window = world.allocateWindow(Int32Array, 16)
    const target = 1 - world.rank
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
  put: writing(locked((window, array, target) => window.put(array, target))),
  rput: writing(locked((window, array, target) => window.rput(array, target).wait())),
  accumulate: writing(locked((window, array, target) => window.accumulate(array, target, 0, MAX))),
  raccumulate: writing(locked((window, array, target) => window.raccumulate(array, target, 0, MAX).wait())),
  get: reading((window, array, target) => window.get(array, target)),
  rget: reading((window, array, target) => window.rget(array, target).wait()),
  getAccumulate(bytes, variant) {
    const zeros = new Float64Array(bytes / 8)
    return reading((window, array, target) => window.getAccumulate(zeros, array, target, 0, SUM))(bytes, variant)
  },
  fence: writing((window, array, target) => {
    window.fence()
    window.put(array, target)
    window.fence()
  }),
  post(bytes, variant) {
    const other = world.group.exclude([world.rank])
    return writing((window, array, target) => {
      window.post(other)
      window.start(other)
      window.put(array, target)
      window.complete()
      window.wait()
    })(bytes, variant)
  },
}

export const atomicWorks: Record<string, Work> = {
  fetchAndOp: counting((window, target) => window.fetchAndOp(1, target, 0, SUM)),
  compareAndSwap: counting((window, target, iteration) => window.compareAndSwap(iteration, iteration + 1, target, 0)),
}
