// Adds a broadcast algorithm and a collective component. Run: tsmpi run -n 5 examples/coll-component.ts
import {
  checkCollAlgorithm,
  registerCollAlgorithm,
  registerCollComponent,
  type ScheduleBuilder,
  type Shape,
  SUM,
  world,
} from 'tsmpi'

/** The message goes round the ring in both directions at once, and the two halves meet opposite the root. */
function twoWays({ rank, size, root, recv }: Shape, schedule: ScheduleBuilder): void {
  const rankAt = (position: number): number => (root + position) % size
  const position = (rank - root + size) % size
  const lastClockwise = Math.floor(size / 2)
  if (position > 0) schedule.receive(recv, rankAt(position <= lastClockwise ? position - 1 : position + 1))
  schedule.wait()
  if (position < lastClockwise) schedule.send(recv, rankAt(position + 1))
  if ((position || size) - 1 > lastClockwise) schedule.send(recv, rankAt((position || size) - 1))
}

registerCollAlgorithm('bcast', { name: 'two_ways', build: twoWays })
if (world.rank === 0) checkCollAlgorithm('bcast', 'two_ways')

world.configure({ coll_tuned_bcast_algorithm: 'two_ways' })
const message = Int32Array.of(world.rank === 0 ? 42 : 0)
world.bcast(message)
const { algorithm, relays } = world.explain('bcast', message)
if (world.rank === 0) console.log(`${algorithm} sent ${message[0]}, through the relays ${relays.join(', ')}`)

/** Rank 0 combines all inputs in rank order, and hands out the result. */
function star({ rank, size, bytes, send, recv }: Shape, schedule: ScheduleBuilder): void {
  if (rank > 0) {
    schedule.send(send, 0)
    // In place, `send` is `recv`.
    schedule.wait()
    schedule.receive(recv, 0)
    return
  }
  const incoming = schedule.scratch(bytes)
  schedule.copy(send, recv)
  for (let peer = 1; peer < size; peer++) {
    schedule.receive(incoming, peer)
    schedule.wait()
    schedule.reduce(recv, incoming, recv)
  }
  for (let peer = 1; peer < size; peer++) schedule.send(recv, peer)
}

registerCollComponent({
  name: 'tiny',
  priority: 68,
  offer: () => ({
    allreduce: (call, beneath) =>
      call.bytes <= 64
        ? { component: 'tiny', algorithm: 'star', reason: 'at most 64 bytes', build: star }
        : beneath(call),
  }),
})

const [mine, total] = [Float64Array.of(world.rank + 1), new Float64Array(1)]
world.allreduce(mine, total, SUM)
if (world.rank === 0) console.log(`${world.explain('allreduce', mine, total, SUM).algorithm} summed to ${total[0]}`)
