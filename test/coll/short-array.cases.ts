import assert from 'node:assert/strict'
import { world } from 'tsmpi'

export const ranks = [2]
// MPI libraries leave a collective whose ranks disagree undefined.
export const engines = ['threads']

export const cases = {
  'an ibcast into too short an array fails its request, and the root ends too'() {
    for (const coll of ['', '^sm']) {
      for (const length of [8, 100_000]) {
        const comm = world.dup()
        comm.configure({ coll })
        const request = comm.ibcast(new Float64Array(length - world.rank))
        if (world.rank === 0) request.wait()
        else assert.throws(() => request.wait(), { code: /^ERR_(MISMATCH|TRUNCATE)$/ })
        comm.free()
      }
    }
  },
}
