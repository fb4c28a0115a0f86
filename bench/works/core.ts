// The five typed calls that the headline targets are set on. bench/peers/core.c has the same loops.
// A size is the bytes that one rank sends to one other. Variants: "fresh" arrays for each call, an odd "offset", or a
// size that is "changing" from call to call.
import { SUM, world } from 'tsmpi'
import { cPeer, cPeers } from '../harness/contestants.ts'
import { type Cell, KiB, type Work } from '../harness/suite.ts'
import { consume, expectLines, rewrite } from './touch.ts'

/** More than the calls that a communicator remembers. */
const CHANGING_SIZES = 251

/** Gives the array for each call. */
function supply(bytes: number, variant: string, blocks = 1): (iteration: number) => Float64Array {
  const count = (bytes / 8) * blocks
  if (variant === 'fresh') return () => new Float64Array(count)
  const array = variant === 'offset' ? new Float64Array(count + 1).subarray(1) : new Float64Array(count)
  if (variant === 'changing') return (iteration) => array.subarray(0, count - blocks * (iteration % CHANGING_SIZES))
  return () => array
}

function expectFromEach(result: Float64Array, iteration: number): void {
  const count = result.length / world.size
  for (let from = 0; from < world.size; from++) expectLines(result, iteration + from, from * count, (from + 1) * count)
}

const pingpong: Work = (bytes, variant) => {
  const { rank } = world
  const partner = rank ^ 1
  const [nextMine, nextResult] = [supply(bytes, variant), supply(bytes, variant)]
  let result: Float64Array
  const receive = (iteration: number): void => {
    result = nextResult(iteration)
    world.recv(result, partner, 0)
    consume(result)
  }
  return {
    step(iteration) {
      if (rank & 1) receive(iteration)
      const mine = nextMine(iteration)
      rewrite(mine, iteration + rank)
      world.send(mine, partner, 0)
      if (!(rank & 1)) receive(iteration)
    },
    verify: (iteration) => expectLines(result, iteration + partner),
  }
}

const bcast: Work = (bytes, variant) => {
  const { rank } = world
  const nextResult = supply(bytes, variant)
  let result: Float64Array
  return {
    step(iteration) {
      result = nextResult(iteration)
      if (rank === 0) rewrite(result, iteration)
      world.bcast(result, 0)
      if (rank !== 0) consume(result)
    },
    verify: (iteration) => expectLines(result, iteration),
  }
}

const allreduce: Work = (bytes, variant) => {
  const { rank, size } = world
  const [nextMine, nextResult] = [supply(bytes, variant), supply(bytes, variant)]
  let result: Float64Array
  return {
    step(iteration) {
      const mine = nextMine(iteration)
      result = nextResult(iteration)
      rewrite(mine, iteration + rank)
      world.allreduce(mine, result, SUM)
      consume(result)
    },
    verify: (iteration) => expectLines(result, size * (iteration + (size - 1) / 2)),
  }
}

const allgather: Work = (bytes, variant) => {
  const { rank, size } = world
  const [nextMine, nextResult] = [supply(bytes, variant), supply(bytes, variant, size)]
  let result: Float64Array
  return {
    step(iteration) {
      const mine = nextMine(iteration)
      result = nextResult(iteration)
      rewrite(mine, iteration + rank)
      world.allgather(mine, result)
      consume(result)
    },
    verify: (iteration) => expectFromEach(result, iteration),
  }
}

const alltoall: Work = (bytes, variant) => {
  const { rank, size } = world
  const [nextMine, nextResult] = [supply(bytes, variant, size), supply(bytes, variant, size)]
  let result: Float64Array
  return {
    step(iteration) {
      const mine = nextMine(iteration)
      result = nextResult(iteration)
      const count = mine.length / size
      for (let to = 0; to < size; to++) rewrite(mine, iteration + rank, to * count, (to + 1) * count)
      world.alltoall(mine, result)
      consume(result)
    },
    verify: (iteration) => expectFromEach(result, iteration),
  }
}

export const coreWorks = { pingpong, bcast, allreduce, allgather, alltoall }

/** How many blocks of the cell's size two ranks must write in one step. */
const BLOCKS_WRITTEN = { pingpong: 2, bcast: 1, allreduce: 2, allgather: 4, alltoall: 4 }

/** Each of the five calls at each size, beside both C MPIs unless `overrides` says otherwise. */
export function coreCells(sizes: readonly number[], overrides: Partial<Cell> = {}): Cell[] {
  return Object.entries(BLOCKS_WRITTEN).flatMap(([work, blocks]) =>
    sizes.map((size) => {
      const per = work === 'pingpong' ? 2 : 1
      const limit =
        size < 32 * KiB
          ? { name: "a cache line's trip", work: 'line', size: per }
          : { name: 'two-core memcpy', work: 'memcpy', size: blocks * size }
      return { work, size, per, peers: cPeers('core'), limit: cPeer('Open MPI', 'core', limit), ...overrides }
    }),
  )
}
