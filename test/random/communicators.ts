import assert from 'node:assert/strict'
import { type Communicator, dimsCreate, PROC_NULL } from 'tsmpi'
import { hash, range } from './random.ts'
import type { Scene } from './scene.ts'

/** A new communicator, the ranks of the old one that it should have, in order, and its neighbours. */
type Derived = [Communicator | null, number[], Scene['neighbors']?]

const DERIVATIONS: Record<string, (scene: Scene, ranks: number[], salt: number) => Derived> = {
  dup: ({ comm, neighbors }, ranks) => [comm.dup(), ranks, neighbors],
  splitShared: ({ comm }, ranks) => [comm.splitShared(), ranks],
  split({ comm }, ranks, salt) {
    const color = (rank: number) => [0, 0, 0, 5, 5, null][hash(salt, rank) % 6]
    const key = (rank: number) => (hash(rank, salt) % 5) - 2
    const fellows = ranks.filter((rank) => color(rank) !== null && color(rank) === color(comm.rank))
    return [comm.split(color(comm.rank), key(comm.rank)), fellows.sort((a, b) => key(a) - key(b))]
  },
  create({ comm, shared }, ranks) {
    const chosen = shared.shuffled(ranks).slice(shared.below(comm.size))
    return [comm.create(comm.group.include(chosen)), chosen]
  },
  merge({ comm }, ranks, salt) {
    if (comm.size === 1) return [comm.dup(), ranks]
    const cut = 1 + (salt % (comm.size - 1))
    const low = comm.rank < cut
    const [half, bridge] = [comm.split(Number(low)), comm.dup()]
    const inter = half.createIntercomm(0, bridge, low ? cut : 0)
    const others = new Int32Array(inter.remoteSize)
    inter.allgather(Int32Array.of(comm.rank), others)
    assert.deepEqual([...others], low ? ranks.slice(cut) : ranks.slice(0, cut))
    const merged = inter.merge(low)
    for (const used of [inter, half, bridge]) used.free()
    return [merged, [...ranks.slice(cut), ...ranks.slice(0, cut)]]
  },
  createCart({ comm, shared }, ranks) {
    const dims = dimsCreate(comm.size, new Array(1 + shared.below(3)).fill(0))
    const periods = dims.map(() => shared.oneIn(2))
    const peers = dims.flatMap((length, dim) => {
      const stride = dims.slice(dim + 1).reduce((product, each) => product * each, 1)
      const here = Math.floor(comm.rank / stride) % length
      return [here - 1, here + 1].map((there) =>
        periods[dim] || (there >= 0 && there < length)
          ? comm.rank + (((there + length) % length) - here) * stride
          : PROC_NULL,
      )
    })
    const links = (flip: number) => peers.map((peer, block) => ({ peer, key: block ^ flip }))
    return [comm.createCart(dims, { periods }), ranks, { sources: links(1), destinations: links(0) }]
  },
  createGraph({ comm, own }, ranks, salt) {
    const sources = own.shuffled(ranks.filter((peer) => hash(salt, peer, comm.rank) % 2 === 0))
    const destinations = own.shuffled(ranks.filter((peer) => hash(salt, comm.rank, peer) % 2 === 0))
    const neighbors = {
      sources: sources.map((peer) => ({ peer, key: comm.rank })),
      destinations: destinations.map((peer) => ({ peer, key: peer })),
    }
    return [comm.createGraph({ sources, destinations }), ranks, neighbors]
  },
}

export function derive(scene: Scene): [Communicator | null, Scene['neighbors']] {
  const { comm, shared } = scene
  const [name, derivation] = shared.entry(DERIVATIONS)
  scene.note(name)
  const [derived, ranks, neighbors] = derivation(scene, range(comm.size), shared.below())
  assert.equal(derived?.rank ?? -1, ranks.indexOf(comm.rank))
  if (derived) assert.deepEqual(derived.group.translate(range(derived.size), comm.group), ranks)
  return [derived, neighbors]
}
