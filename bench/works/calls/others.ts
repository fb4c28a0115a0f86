import { commSelf, MAX, type MpiBuffer, pack, packInto, reduceLocal, unpack, world } from 'tsmpi'
import type { Work } from '../../harness/suite.ts'
import { bufferFor, loopOver } from './buffers.ts'

const making =
  (make: () => { free(): void } | null): Work =>
  () => ({ step: () => make()?.free() })

/** Each makes something and frees it. */
export const constructorWorks: Record<string, Work> = {
  dup: making(() => world.dup()),
  split: making(() => world.split(0, -world.rank)),
  splitShared: making(() => world.splitShared()),
  create: making(() => world.create(world.group)),
  createCart: making(() => world.createCart([2], { periods: [true] })),
  createGraph: making(() => world.createGraph({ sources: [1 - world.rank], destinations: [1 - world.rank] })),
  createIntercomm: making(() => commSelf.createIntercomm(0, world, 1 - world.rank, 0)),
  merge() {
    const joined = commSelf.createIntercomm(0, world, 1 - world.rank, 0)
    return { step: () => joined.merge(world.rank === 1).free(), close: () => joined.free() }
  },
  createWindow() {
    const array = new Float64Array(64)
    return { step: () => world.createWindow(array).free() }
  },
  allocateWindow: making(() => world.allocateWindow(Float64Array, 64)),
  allocateSharedWindow: making(() => world.allocateSharedWindow(Float64Array, 64)),
}

/** Packs one buffer and unpacks it into another. */
function packing(packer: (bytes: number) => (buffer: MpiBuffer) => Uint8Array): Work {
  return (bytes, variant) => {
    const [from, to, packed] = [bufferFor(bytes / 8, variant), bufferFor(bytes / 8, variant), packer(bytes)]
    const touches = { written: from.array, read: to.array, sources: [[world.rank]] } as const
    return loopOver(() => unpack(packed(from.buffer), to.buffer), touches)
  }
}

export const localWorks: Record<string, Work> = {
  pack: packing(() => pack),
  packInto: packing((bytes) => {
    const packed = new Uint8Array(bytes)
    return (buffer) => {
      packInto(buffer, packed)
      return packed
    }
  }),
  reduceLocal(bytes) {
    const [written, read] = [new Float64Array(bytes / 8), new Float64Array(bytes / 8)]
    return loopOver(() => reduceLocal(written, read, MAX), { written, read, sources: [[world.rank]] })
  },
}
