import type { Communicator } from '../../mpi/communicator.ts'
import { wtime } from '../../mpi/world.ts'
import { range } from '../../numbers.ts'

const ROUND_TRIPS = 16

/** How far the clock of rank 0 is ahead, from the quickest of some round trips. */
function measureLead(leaders: Communicator): number {
  const time = new Float64Array(1)
  let best = { trip: Number.POSITIVE_INFINITY, lead: 0 }
  for (const asker of leaders.rank === 0 ? range(leaders.size).slice(1) : [leaders.rank]) {
    for (let i = 0; i < ROUND_TRIPS; i++) {
      if (leaders.rank === 0) {
        leaders.recv(time, asker)
        leaders.send(time.fill(wtime()), asker)
        continue
      }
      const start = wtime()
      leaders.send(time, 0)
      leaders.recv(time, 0)
      const trip = wtime() - start
      if (trip < best.trip) best = { trip, lead: time[0] - (start + trip / 2) }
    }
  }
  return best.lead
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
