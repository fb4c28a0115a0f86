import type { Communicator } from '../../mpi/communicator.ts'
import { wtime } from '../../mpi/world.ts'
import { range } from '../../numbers.ts'

const ROUND_TRIPS = 16

/** How far the clock of rank 0 is ahead. Rank 0 reads it within each round trip, which bounds that on both sides. */
function measureLead(leaders: Communicator): number {
  const time = new Float64Array(1)
  if (leaders.rank === 0) {
    for (let asker = 1; asker < leaders.size; asker++) {
      for (let trip = 0; trip < ROUND_TRIPS; trip++) {
        leaders.recv(time, asker)
        leaders.send(time.fill(wtime()), asker)
      }
    }
    return 0
  }
  const bounds = range(ROUND_TRIPS).map(() => {
    const start = wtime()
    leaders.send(time, 0)
    leaders.recv(time, 0)
    return { least: time[0] - wtime(), most: time[0] - start }
  })
  return (Math.max(...bounds.map(({ least }) => least)) + Math.min(...bounds.map(({ most }) => most))) / 2
}

/**
 * Starts a clock that all ranks share. Gives what to add to `performance.now()`, the cheapest clock to read, and
 * `Date.now()` on rank 0 at its start. Collective.
 */
export function startClock(comm: Communicator): { offset: number; startedAt: number } {
  const host = comm.splitShared()
  const leaders = comm.split(host.rank === 0 ? 0 : null)
  const lead = host.values.bcast(leaders ? measureLead(leaders) : 0)
  const [start, startedAt] = comm.values.bcast([wtime(), Date.now()])
  host.free()
  leaders?.free()
  // Each reading is late by however long the rank took between the two clocks, so the least is the best.
  const offsets = range(ROUND_TRIPS).map(() => -performance.now() + 1000 * (wtime() + lead - start))
  return { offset: Math.min(...offsets), startedAt }
}
