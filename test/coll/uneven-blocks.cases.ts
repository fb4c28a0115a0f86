import assert from 'node:assert/strict'
import { blocks, FLOAT64, IN_PLACE, SUM, view, world } from 'tsmpi'

export const ranks = [3]

export const cases = {
  'reduceScatter in place moves a block that holds a NaN over its own start'() {
    for (const length of [16, 5000]) {
      for (const stride of [1, 2]) {
        const counts = [1, length, 4000]
        const total = 1 + length + 4000
        const input = (item) => (item === length - 2 ? Number.NaN : item)
        const data = Float64Array.from({ length: total * stride }, (_, at) => input(at / stride))
        const buffer = stride === 1 ? data : view(data, FLOAT64.resized(0, 8 * stride), total)
        world.reduceScatter(IN_PLACE, blocks(buffer, counts), SUM)
        const first = [0, 1, 1 + length][world.rank]
        for (let item = 0; item < counts[world.rank]; item++) assert.equal(data[item * stride], 3 * input(first + item))
      }
    }
  },
}
