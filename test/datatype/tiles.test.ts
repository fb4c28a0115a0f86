import { Datatype, INT32, view, world } from 'tsmpi'
import { expect, test } from 'vitest'

// Layouts that repeat are copied in tiles, and the last tile may hold a single repetition.
test('blocks arrive in a strided array whatever is left for the last tile', () => {
  for (const length of [2, 3, 5]) {
    const tile = Math.ceil(8192 / (4 * length))
    for (const blocks of [tile, tile + 1, tile + 2, 2 * tile + 1]) {
      const from = new Int32Array(blocks * (length + 1)).map((_, i) => i + 1)
      const to = new Int32Array(2 * blocks * length)
      const sent = view(from, Datatype.vector(blocks, length, length + 1, INT32), 1)
      world.sendrecv(sent, 0, view(to, Datatype.vector(blocks * length, 1, 2, INT32), 1), 0)
      const window = world.createWindow(new Int32Array(to.length))
      window.lock(0)
      window.put(sent, 0, 0, { datatype: Datatype.vector(blocks * length, 1, 2, INT32) })
      window.unlock(0)
      const expected = from.filter((_, i) => i % (length + 1) < length)
      for (const result of [to, window.array]) expect(result.filter((_, i) => i % 2 === 0)).toEqual(expected)
      window.free()
    }
  }
})
