import { SUM, world } from 'tsmpi'
import { doubles, other, rank, size, withWindow } from './common.mjs'

/** Rank 0 makes the two calls in order. So does rank 1 if `alike`, and else the other way round. */
function inTurn(alike, first, second) {
  for (const call of alike || rank === 0 ? [first, second] : [second, first]) call()
}

const send = () => world.send(doubles(), other)
const receive = () => world.recv(doubles(), other)
const barrier = () => world.barrier()

export default {
  'both receive first': [/ERR_DEADLOCK.*0 → 1 → 0/s, (wrong) => inTurn(wrong, receive, send)],
  'both send first, which works by buffering': [
    /ERR_DEADLOCK.*every send waits/s,
    (wrong) => inTurn(wrong, send, receive),
  ],
  'a ring of values that works by buffering': [
    /ERR_DEADLOCK.*0 → 1 → 2 → 0/s,
    (wrong) => {
      const sending = world.values[wrong ? 'send' : 'isend'](rank, (rank + 1) % size)
      world.values.recv((rank + size - 1) % size)
      sending?.wait()
    },
    3,
  ],
  'both await a receive first': [
    /ERR_DEADLOCK.*irecv at \S*call-ordering.mjs:\d+/s,
    async (wrong) => {
      const receiving = world.irecv(doubles(), other)
      if (wrong) await receiving
      send()
      await receiving
    },
  ],
  'a receive from a rank that has ended': [
    /ERR_DEADLOCK.*rank 0, whose program has ended/s,
    (wrong) => (rank ? receive() : wrong || send()),
  ],
  'a barrier on one rank': [/ERR_DEADLOCK/, (wrong) => (wrong && rank) || barrier()],
  'a message on both sides of a barrier': [/ERR_DEADLOCK/, (wrong) => inTurn(!wrong, rank ? receive : send, barrier)],
  'a message on both sides of a bcast, which works by buffering': [
    /ERR_DEADLOCK/,
    (wrong) => inTurn(!wrong, () => world.bcast(doubles()), rank ? receive : send),
  ],
  'collectives in two orders': [
    /ERR_MISMATCH(?=.*barrier)(?=.*allreduce)/,
    (wrong) => inTurn(!wrong, barrier, () => world.allreduce(doubles(), doubles(), SUM)),
  ],
  'a blocking collective against a nonblocking one': [
    /ERR_MISMATCH(?=.* barrier)(?=.*ibarrier)/,
    (wrong) => (wrong && rank ? barrier() : world.ibarrier().wait()),
  ],
  'a split against a dup': [
    /ERR_MISMATCH(?=.*split)(?=.*dup)/,
    (wrong) => (wrong && rank ? world.dup() : world.split(0)).free(),
  ],
  'barriers on two communicators in two orders': [
    /ERR_DEADLOCK.*world\.dup/s,
    (wrong) => {
      const copy = world.dup()
      inTurn(!wrong, barrier, () => copy.barrier())
    },
  ],
  'locks taken in two orders': [
    /ERR_DEADLOCK.*lock.*0 → 1 → 0/s,
    (wrong) =>
      withWindow((window) => {
        window.lock(rank)
        barrier()
        if (!wrong) window.unlock(rank)
        window.lock(other)
        window.unlock(other)
      }),
  ],
  'a put outside any epoch': [
    /ERR_RMA_SYNC/,
    (wrong) =>
      withWindow((window) => {
        if (!wrong) window.fence()
        window.put(doubles(), other)
        window.fence()
      }),
  ],
}
