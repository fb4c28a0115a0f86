// Open MPI's own segmented broadcasts count by each rank's datatype.
import assert from 'node:assert/strict'
import { Datatype, INT32, view, world } from 'tsmpi'
import { upTo } from './recipes.ts'

export const ranks = [3]
export const mca = { coll_tuned_bcast_algorithm: 3, coll_tuned_bcast_algorithm_segmentsize: 1004 }

export const cases = {
  async 'ranks may describe a segmented broadcast differently'() {
    const items = 1000
    for (const type of [Datatype.contiguous(10, INT32), Datatype.vector(10, 1, 2, INT32)]) {
      for (const call of ['bcast', 'ibcast'] as const) {
        const step = type.extent / 4
        const source = Int32Array.from(upTo(step * items))
        const got = new Int32Array(10 * items)
        await world[call](world.rank === 0 ? view(source, type, items) : got)
        const expected = (i: number) => step * Math.floor(i / 10) + (i % 10) * (step === 10 ? 1 : 2)
        if (world.rank > 0) assert.ok(got.every((value, i) => value === expected(i)))
      }
    }
  },
}
