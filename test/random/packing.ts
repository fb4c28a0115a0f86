import { pack, packInto, unpack } from 'tsmpi'
import { dataOf, TestBuffer, TYPES } from './buffers.ts'
import type { Scene } from './scene.ts'

/** Packs a few buffers again and again, and unpacks into others only once all are packed. */
export function packing(scene: Scene): void {
  const { shared, own } = scene
  const type = shared.pick(TYPES)
  const count = scene.count(type, 32)
  scene.note(`packing ${count} ${type.Array.name}`)
  const buffers = [0, 1, 2].map(() => new TestBuffer(own, type, count))
  const packed = Array.from({ length: own.pick([1, 4, 20]) }, () => {
    const data = dataOf(count, own.below())
    const { buffer } = own.pick(buffers).write(data)
    if (own.oneIn(2)) return { data, bytes: pack(buffer) }
    const bytes = new Uint8Array(count * type.datatype.size + 8)
      .subarray(own.below(9))
      .subarray(0, count * type.datatype.size)
    packInto(buffer, bytes)
    return { data, bytes }
  })
  for (const { data, bytes } of packed) {
    const target = own.pick(buffers).expect(data)
    unpack(bytes, target.buffer)
    target.check()
  }
}
