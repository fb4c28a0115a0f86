import assert from 'node:assert/strict'
import { NO_OP, REPLACE, SUM, world } from 'tsmpi'

export const ranks = [2, 6]
export const engines = ['threads']

const { rank, size } = world

export const cases = {
  'the target of an access need not call the library'() {
    const window = world.createWindow(new Int32Array(1))
    if (rank === 0) while (Atomics.load(window.array, 0) < size - 1);
    else {
      window.lock(0)
      window.accumulate(Int32Array.of(1), 0, 0, SUM)
      window.unlock(0)
    }
    world.barrier()
    if (rank === 0) assert.equal(window.array[0], size - 1)
    window.free()
  },

  'readers that never pause do not starve a writer, nor writers a reader'() {
    for (const shared of [true, false]) {
      const window = world.createWindow(new Int32Array(1))
      for (let seen = 0; seen < 20; ) {
        window.lock(0, { shared: rank === 0 ? !shared : shared })
        seen = rank === 0 ? window.fetchAndOp(1, 0, 0, SUM) + 1 : window.fetchAndOp(0, 0, 0, NO_OP)
        window.unlock(0)
      }
      world.barrier()
      if (rank === 0) assert.equal(window.array[0], 20)
      window.free()
    }
  },

  'ranks that have fallen asleep waiting for a lock are woken'() {
    const window = world.createWindow(new Int32Array(1))
    if (rank === 0) window.lock(0)
    world.barrier()
    if (rank === 0) {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100)
      window.fetchAndOp(7, 0, 0, REPLACE)
    } else {
      window.lock(0, { shared: rank % 3 !== 0 })
      assert.equal(window.fetchAndOp(0, 0, 0, NO_OP), 7)
    }
    window.unlock(0)
    window.free()
  },

  'shared locks are held together'() {
    const window = world.createWindow(new Int32Array(1))
    window.lock(0, { shared: true })
    window.fetchAndOp(1, 0, 0, SUM)
    while (window.fetchAndOp(0, 0, 0, NO_OP) < size);
    assert.equal(window.fetchAndOp(0, 0, 0, NO_OP), size)
    window.unlock(0)
    window.free()
  },

  'offsets reach beyond 2 GiB'() {
    const last = 2 ** 28 + 2 ** 20
    const window = world.allocateWindow(Float64Array, rank === 0 ? last + 1 : 0)
    window.fence()
    window.accumulate(Float64Array.of(2), 0, last, SUM)
    window.fence()
    assert.equal(window.fetchAndOp(0, 0, last, NO_OP), 2 * size)
    window.fence()
    window.free()
  },

  'memory that cannot be had is an error on every rank'() {
    assert.throws(() => world.allocateSharedWindow(Float64Array, 2 ** 45), { code: 'ERR_NO_MEM' })
  },

  'an array that was transferred away is reported'() {
    const array = new Int32Array(100)
    const window = world.createWindow(array)
    structuredClone(array.buffer, { transfer: [array.buffer] })
    assert.throws(() => window.fence(), { code: 'ERR_BUFFER' })
    assert.throws(() => window.free(), { code: 'ERR_BUFFER' })
  },
}
