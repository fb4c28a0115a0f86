// A tool that gives every rank a vector clock, and prints them at the end. Entry r of a rank's clock counts the events
// on rank r, sends and arrivals, that could have influenced it.
//
//   tsmpi run -n 4 --tool examples/vector-clocks.ts examples/hello.ts
import { intercept, piggyback, toolComm, world } from 'tsmpi'

const own = toolComm()
const clock = new Array<number>(world.size).fill(0)

piggyback({
  bytes: 8 * world.size,
  attach(out) {
    clock[world.rank]++
    for (const [rank, time] of clock.entries()) out.setFloat64(8 * rank, time)
  },
  arrive(data) {
    for (const [rank, time] of clock.entries()) clock[rank] = Math.max(time, data.getFloat64(8 * rank))
    clock[world.rank]++
  },
})

intercept({
  onEnd() {
    for (const [rank, last] of own.values.gather(clock)?.entries() ?? [])
      console.log(`rank ${rank}: [${last.join(', ')}]`)
  },
})
