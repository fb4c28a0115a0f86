// The topmost accelerator that the machine has does this arithmetic, or else the host.
import assert from 'node:assert/strict'
import { BXOR, reduceLocal, world } from 'tsmpi'

export const ranks = [4]
export const engines = ['threads']
export const mca = { op_opencl_min_bytes: 0, op_cuda_min_bytes: 0 }

export const cases = {
  'all ranks may start the driver at the same moment'() {
    const inout = Uint16Array.of(5, 6)
    world.barrier()
    reduceLocal(Uint16Array.of(3, world.rank), inout, BXOR)
    assert.deepEqual([...inout], [6, 6 ^ world.rank])
  },

  "ranks may send one another's arrays to their devices at the same moment"() {
    for (const length of [100, 30_001, 300_007]) {
      const part = (rank) => new Uint16Array(length).map((_, i) => i * (rank + 3))
      const parts = [0, 1, 2, 3].map(part)
      const result = new Uint16Array(length)
      world.allreduce(parts[world.rank], result, BXOR)
      assert.deepEqual(
        result,
        result.map((_, i) => parts.reduce((all, each) => all ^ each[i], 0)),
      )
    }
  },
}
