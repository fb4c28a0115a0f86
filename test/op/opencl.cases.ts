import assert from 'node:assert/strict'
import { BXOR, reduceLocal, world } from 'tsmpi'

export const ranks = [4]
export const engines = ['threads']
export const mca = { op_opencl_min_bytes: 0 }

export const cases = {
  'all ranks may start the driver at the same moment'() {
    const inout = Uint16Array.of(5, 6)
    world.barrier()
    reduceLocal(Uint16Array.of(3, world.rank), inout, BXOR)
    assert.deepEqual([...inout], [6, 6 ^ world.rank])
  },
}
