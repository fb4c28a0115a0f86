import assert from 'node:assert/strict'
import { commSelf, measure, world } from 'tsmpi'

export const ranks = [2]

export const cases = {
  'every rank gets the same whole table'() {
    const measured = measure(world, { sizes: [4096] })
    for (const other of world.values.allgather(measured)) assert.deepEqual(other, measured)
    const { properties, table } = measured
    assert.deepEqual(
      table.map(({ operation, length }) => `${operation} ${length}`),
      ['send', 'put', 'get', 'bcast', 'allreduce'].map((name) => `${name} medium`),
    )
    for (const { bytes, quiet, loaded, overlap } of table) {
      for (const { latency, bandwidth } of [quiet, loaded]) assert.ok(latency > 0 && bandwidth === bytes / latency)
      assert.ok(overlap >= 0 && overlap <= 1)
    }
    assert.deepEqual(
      properties.hosts.map(({ ranks }) => ranks),
      [[0, 1]],
    )
    const known = properties.engine === 'threads' ? 'direct' : 'unknown'
    assert.deepEqual([properties.hw_bcast, properties.oneSided], [known, known])
  },

  'one rank alone cannot know the time of a message'() {
    if (world.rank === 0) assert.equal(measure(commSelf, { sizes: [8] }).table[0].quiet, 'unknown')
  },

  'wrong arguments are refused'() {
    assert.throws(() => measure(undefined), { code: 'ERR_COMM' })
    assert.throws(() => measure(world, { sizes: [7] }), { code: 'ERR_ARG' })
    assert.throws(() => measure(world, { size: [8] }), { code: 'ERR_ARG', message: /no option "size"/ })
  },
}
