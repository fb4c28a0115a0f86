import fc from 'fast-check'
import { expect, test } from 'vitest'
import { FrameReader, toFrames } from '../../src/launch/frames.ts'
import { checkSendable } from '../../src/launch/protocol.ts'

const orderOf = (bytes: number) => ({ kind: 'task', data: new Uint8Array(bytes).map((_, at) => at % 251) }) as const

test('frames give their message back, at any length', () => {
  const nearAFrame = fc.integer({ min: 36 * 1024 - 60, max: 36 * 1024 })
  const property = fc.property(fc.oneof(fc.nat(150_000), nearAFrame), (bytes) => {
    const order = orderOf(bytes)
    const reader = new FrameReader()
    const read = [...toFrames(1, order)].map((line) => reader.read(line.trimEnd()))
    expect(Buffer.compare(read.pop().data, order.data)).toBe(0)
    expect(read.filter((each) => each !== 'partial')).toEqual([])
  })
  fc.assert(property, { seed: 1 })
})

test('a frame that other output has broken is refused', () => {
  const [line] = toFrames(0, orderOf(100))
  for (const broken of [line.slice(0, 80), `${line.slice(0, 80)}[warning] ${line.slice(80, -1)}`])
    expect(() => new FrameReader().read(broken)).toThrow('mixed other output')
})

test("what Node's channel to a child cannot carry is refused", () => {
  expect(() => checkSendable(2 ** 31, 'The data')).toThrow('2048 MiB is over the limit of 2000')
})
