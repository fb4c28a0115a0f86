import assert from 'node:assert/strict'
import { SUM, world } from 'tsmpi'
import { assertFails } from '../support/assertions.ts'

export const ranks = [1, 2, 5]

const { rank, size, group } = world
const everyone = Array.from({ length: size }, (_, each) => each)
const membersOf = (part) => part.translate([...Array(part.size).keys()], group)

export const cases = {
  'range covers everything once, evenly'() {
    for (const n of [0, 1, 7, 1000, 2 ** 40 + 3]) {
      const ranges = world.values.allgather(world.range(n))
      assert.deepEqual([0, ...ranges.map(({ end }) => end)], [...ranges.map(({ start }) => start), n])
      for (const { start, end } of ranges) assert.ok(Math.abs(end - start - n / size) < 1)
    }
  },

  'a duplicate has messages of its own'() {
    const twin = world.dup()
    const got = new Int32Array(1)
    const sends = [world.isend(Int32Array.of(1), rank), twin.isend(Int32Array.of(2), rank)]
    twin.recv(got)
    assert.equal(got[0], 2)
    world.recv(got)
    assert.equal(got[0], 1)
    for (const send of sends) send.wait()
    twin[Symbol.dispose]()
  },

  'split orders by key, then by rank'() {
    const half = world.split(rank % 2, -Math.floor(rank / 4))
    const expected = everyone.filter((each) => each % 2 === rank % 2).sort((a, b) => (b >> 2) - (a >> 2))
    assert.deepEqual(half.values.allgather(rank), expected)
    assert.deepEqual(membersOf(half.group), expected)
    assert.equal(half.rank, expected.indexOf(rank))
    half.free()
    const rest = world.split(rank === 0 ? null : 3)
    assert.equal(rest?.size, rank === 0 ? undefined : size - 1)
    rest?.free()
    assertFails('ERR_ARG', /colour/, () => world.split(-1))
  },

  'create follows the order of its group'() {
    const chosen = everyone.filter((each) => each !== 1).reverse()
    const comm = world.create(group.include(chosen))
    assert.deepEqual(comm?.values.allgather(rank), rank === 1 ? undefined : chosen)
    comm?.free()
    assert.equal(world.create(group.include([])), null)
  },

  'splitShared holds the ranks of this host'() {
    const local = world.splitShared()
    assert.deepEqual([local.rank, local.size], [rank, size])
    local.free()
  },

  'groups are ordered sets'() {
    const odd = group.include(everyone.filter((each) => each % 2).reverse())
    const rest = group.exclude([0])
    assert.deepEqual(membersOf(odd.union(group)), [...membersOf(odd), ...everyone.filter((each) => each % 2 === 0)])
    assert.deepEqual(
      membersOf(rest.intersection(odd)),
      everyone.filter((each) => each % 2),
    )
    assert.deepEqual(
      membersOf(rest.difference(odd)),
      everyone.filter((each) => each > 0 && each % 2 === 0),
    )
    assert.equal(rest.rank, rank === 0 ? undefined : rank - 1)
    assert.deepEqual(group.translate([0], rest), [undefined])
    assertFails('ERR_RANK', /twice/, () => group.include([0, 0]))
    assertFails('ERR_RANK', /from 0/, () => group.exclude([size]))
  },

  'many communicators are alive at once'() {
    const comms = Array.from({ length: size > 2 ? 30 : 500 }, () => world.dup())
    for (const [i, comm] of comms.entries()) assert.equal(comm.values.allreduce(i, SUM), i * size)
    for (const comm of comms) comm.free()
  },
}
