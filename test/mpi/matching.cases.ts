// Receives reach their messages by several paths, all of which must match as the standard's two lists would.
import assert from 'node:assert/strict'
import { ANY_SOURCE, ANY_TAG, commSelf, waitAll, world } from 'tsmpi'
import { Random } from '../random/random.ts'

export const ranks = [2]

const suits = (wanted, tag) => wanted === ANY_TAG || wanted === tag

function takeFirst(list, test) {
  const index = list.findIndex(test)
  return index < 0 ? undefined : list.splice(index, 1)[0]
}

/** A rank's messages to itself on one communicator, beside a model that matches each at once. */
function mirrorOf(comm, random) {
  const [unexpected, posted, started, sends] = [[], [], [], []]
  const pattern = () => ({
    source: random.oneIn(6) ? ANY_SOURCE : comm.rank,
    tag: random.oneIn(4) ? ANY_TAG : random.below(2),
    array: new Int32Array(random.pick([4, 4, 4, 40, 4000])),
  })
  const check = ({ array, message }, { tag, count }) => assert.deepEqual({ id: array[0], tag, count }, message)
  const finish = (receive) => check(receive, receive.request.wait())
  const steps = {
    send() {
      const message = { id: sends.length + 1, tag: random.below(2), count: 1 + random.below(4) }
      const array = new Int32Array(message.count).fill(message.id)
      sends.push(comm[random.oneIn(8) ? 'issend' : 'isend'](array, comm.rank, message.tag))
      const receive = takeFirst(posted, ({ tag }) => suits(tag, message.tag))
      if (receive) receive.message = message
      else unexpected.push(message)
    },
    start() {
      const receive = pattern()
      receive.request = comm.irecv(receive.array, receive.source, receive.tag)
      receive.message = takeFirst(unexpected, ({ tag }) => suits(receive.tag, tag))
      if (!receive.message) posted.push(receive)
      started.push(receive)
    },
    wait() {
      const receive = takeFirst(started, ({ message }) => message && !random.oneIn(4))
      if (receive) finish(receive)
    },
    other() {
      const receive = pattern()
      const { array, source, tag } = receive
      receive.message = takeFirst(unexpected, (message) => suits(tag, message.tag))
      if (!receive.message) return assert.equal(comm.iprobe(source, tag), undefined)
      check(receive, random.oneIn(2) ? comm.recv(array, source, tag) : comm.mprobe(source, tag).recv(array))
    },
    cancel() {
      const receive = takeFirst(posted, () => random.oneIn(2))
      if (!receive) return
      assert.equal(receive.request.test(), false)
      takeFirst(started, (each) => each === receive).request.cancel()
      receive.request.wait()
      assert.ok(receive.request.cancelled)
    },
  }
  return {
    step: () =>
      steps[random.pick(['send', 'send', 'send', 'start', 'start', 'start', 'wait', 'wait', 'other', 'cancel'])](),
    settle() {
      while (unexpected.length > 0) steps.start()
      while (posted.length > 0) steps.cancel()
      started.splice(0).forEach(finish)
      waitAll(sends)
    },
  }
}

export const cases = {
  'any mix of receives, probes and cancellations matches in order'() {
    for (let seed = 1; seed <= 300; seed++) {
      const random = new Random(seed)
      const mirrors = [world, commSelf].map((comm) => mirrorOf(comm, random))
      for (let left = 40; left > 0; left--) mirrors[seed % 2 && random.below(2)].step()
      for (const mirror of mirrors) mirror.settle()
    }
  },

  'receives that nobody has waited for yet let their synchronous senders go on'() {
    const arrays = Array.from({ length: 600 }, () => new Int32Array(1))
    const receives = world.rank === 0 ? arrays.map((array) => world.irecv(array, 1, 0)) : []
    for (let i = 0; i < arrays.length && world.rank === 1; i++) world.ssend(Int32Array.of(i), 0)
    world.barrier()
    waitAll(receives)
    for (const i of receives.keys()) assert.equal(arrays[i][0], i)
  },
}
