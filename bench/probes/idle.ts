import { setTimeout as sleep } from 'node:timers/promises'
import { world } from 'tsmpi'

const WAIT_MS = 1000

/** Rank 0 gives the percentage of a core that the whole process used while rank 1 waited for it. */
export default async function idle(awaited: boolean): Promise<number> {
  const message = new Float64Array(1)
  if (world.rank === 1) return (awaited ? await world.irecv(message, 0) : world.recv(message, 0)).count
  // Compilers and collectors are still busy just after the start.
  await sleep(300)
  const before = process.cpuUsage()
  await sleep(WAIT_MS)
  const { user, system } = process.cpuUsage(before)
  world.send(message, 1)
  return (100 * (user + system)) / 1000 / WAIT_MS
}
