// JavaScript, so that no TypeScript loader is counted.
import { SUM, world } from 'tsmpi'

/** The process's resident bytes, once every rank has sent to every other. */
export default function memory() {
  const [mine, result] = [new Float64Array(8), new Float64Array(8)]
  for (let shift = 1; shift < world.size; shift++) {
    world.sendrecv(mine, (world.rank + shift) % world.size, result, (world.rank + world.size - shift) % world.size)
  }
  world.allreduce(mine, result, SUM)
  const resident = process.memoryUsage.rss()
  world.barrier()
  return resident
}
