import assert from 'node:assert/strict'
import { createRequire } from 'node:module'
import { SUM, world } from 'tsmpi'

export const ranks = [1, 3]

export const cases = {
  'every rank is started once'() {
    const seen = new Int32Array(world.size)
    seen[world.rank] = 1
    const total = new Int32Array(world.size)
    world.allreduce(seen, total, SUM)
    assert.deepEqual([...total], Array(world.size).fill(1))
  },
  'import and require give one runtime'() {
    assert.equal(createRequire(import.meta.url)('tsmpi').world, world)
  },
}
