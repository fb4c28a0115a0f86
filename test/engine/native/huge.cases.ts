// Past the 32-bit counts of MPI libraries. These need about 10 GiB, so $TSMPI_TEST_HUGE must ask for them.
import { deepEqual } from 'node:assert/strict'
import { BOR, blocks, IN_PLACE, world } from 'tsmpi'

export const ranks = [2]
export const engines = process.env.TSMPI_TEST_HUGE ? ['native'] : []

const { rank } = world
const BYTES = 2 ** 31 + 1024
const SPOTS = [0, 2 ** 30 + 1, 2 ** 31 - 1, 2 ** 31, BYTES - 2]
let memory: Uint8Array

/** An array of odd length whose spots hold `value`. */
function spotted(value: number) {
  memory ??= new Uint8Array(BYTES + 1024)
  for (const spot of SPOTS) memory[spot] = value
  return memory.subarray(0, BYTES - 1)
}

const expectSpots = (value: number) =>
  deepEqual(
    SPOTS.map((spot) => memory[spot]),
    SPOTS.map(() => value),
  )

export const cases = {
  'a block of a v collective passes 2 GiB'() {
    spotted(4 + rank)
    if (rank === 0) world.gatherv(memory.subarray(0, BYTES), null, 1)
    else world.gatherv(IN_PLACE, blocks(memory, [BYTES, 1024]), 1)
    expectSpots(4)
  },

  'a reduction does'() {
    const data = spotted(8 << rank)
    world.allreduce(IN_PLACE, data, BOR)
    expectSpots(24)
  },
}
