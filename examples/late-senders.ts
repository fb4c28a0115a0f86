// A tool that finds which ranks keep others waiting. Each message carries the time at which it was sent, and is late by
// however long its receiver had by then been blocked. It compares clocks, so the ranks must be on one host.
//
//   tsmpi run -n 4 --tool examples/late-senders.ts examples/heat.ts
import { intercept, piggyback, SUM, toolComm, world, wtime } from 'tsmpi'

const own = toolComm()
/** The seconds that this rank has lost to each other rank. */
const lost = new Float64Array(world.size)
/** Since when the call in progress has waited, less what is already charged to a sender. */
let blockedSince = Number.POSITIVE_INFINITY

piggyback({
  bytes: 12,
  collectives: false,
  attach(out) {
    out.setFloat64(0, wtime())
    out.setInt32(8, world.rank)
  },
  arrive(data) {
    const sentAt = data.getFloat64(0)
    if (sentAt <= blockedSince) return
    lost[data.getInt32(8)] += sentAt - blockedSince
    blockedSince = sentAt
  },
})

intercept({
  any(call, next) {
    blockedSince = wtime()
    try {
      return next(call)
    } finally {
      blockedSince = Number.POSITIVE_INFINITY
    }
  },
  onEnd() {
    const total = new Float64Array(world.size)
    own.reduce(lost, total, SUM)
    const late = [...total.entries()].filter(([, seconds]) => seconds > 0).sort(([, a], [, b]) => b - a)
    for (const [rank, seconds] of late) console.log(`rank ${rank} kept others waiting for ${seconds.toFixed(3)} s`)
  },
})
