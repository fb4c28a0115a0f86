// A proof is only as good as what it refuses.
import { expect, test } from 'vitest'
import { findAlgorithm } from '../../src/coll/algorithms/table.ts'
import { NOTHING, part } from '../../src/coll/schedule.ts'
import { check, trialsOf } from '../../src/coll/simulator/sweep.ts'

const swap = (schedule, peer, outgoing, incoming) => {
  schedule.send(outgoing, peer)
  schedule.receive(incoming, peer)
  schedule.wait()
}

function sumWithPeer(order) {
  return ({ rank, bytes, send, recv }, schedule) => {
    const theirs = schedule.scratch(bytes)
    swap(schedule, 1 - rank, send, theirs)
    schedule.reduce(...order(send, theirs, rank), recv)
  }
}

const anyTrial = () => true
const commuting = ({ outline }) => outline.reducer.op.commutative

test.for([
  [
    'sends that rely on buffering',
    'barrier',
    2,
    anyTrial,
    /rank 0 waits to send to rank 1/,
    ({ rank }, schedule) => {
      schedule.send(NOTHING, 1 - rank)
      schedule.wait()
      schedule.receive(NOTHING, 1 - rank)
    },
  ],
  [
    'a barrier that hears only from a neighbour',
    'barrier',
    4,
    anyTrial,
    /before it has heard/,
    ({ rank }, schedule) => swap(schedule, rank ^ 1, NOTHING, NOTHING),
  ],
  [
    'a peer that does not exist',
    'barrier',
    3,
    anyTrial,
    /names rank 3/,
    ({ rank }, schedule) => swap(schedule, rank ^ 1, NOTHING, NOTHING),
  ],
  [
    'operands in the wrong order',
    'allreduce',
    2,
    anyTrial,
    /commutative false.*wrong data/,
    sumWithPeer((own, theirs, rank) => (rank ? [own, theirs] : [theirs, own])),
  ],
  [
    'ranks whose bits may differ',
    'allreduce',
    2,
    commuting,
    /bits may differ/,
    sumWithPeer((own, theirs) => [own, theirs]),
  ],
  ['an operand counted twice', 'allreduce', 2, commuting, /wrong data/, sumWithPeer((own) => [own, own])],
  [
    'a ring on an operation that does not commute',
    'allreduce',
    3,
    anyTrial,
    /commutative false.*wrong data/,
    findAlgorithm('allreduce', 'ring').build,
  ],
  [
    'a receive over input in flight',
    'allreduce',
    2,
    anyTrial,
    /inPlace true.*in flight/,
    ({ rank, send, recv }, schedule) => {
      swap(schedule, 1 - rank, send, recv)
      schedule.reduce(...(rank ? [recv, send] : [send, recv]), recv)
    },
  ],
  [
    'an item cut in two',
    'scan',
    1,
    anyTrial,
    /whole items/,
    ({ bytes, send, recv }, schedule) =>
      schedule.reduce(...[send, send, recv].map((piece) => part(piece, 0, bytes / 2))),
  ],
  ['a write to the input', 'scan', 1, anyTrial, /is input/, ({ send, recv }, schedule) => schedule.copy(recv, send)],
  [
    'a relay that does not wait',
    'bcast',
    3,
    anyTrial,
    /in flight/,
    ({ rank, root, recv }, schedule) => {
      if (rank !== root) schedule.receive(recv, (rank + 2) % 3)
      if ((rank + 1) % 3 !== root) schedule.send(recv, (rank + 1) % 3)
    },
  ],
  [
    'a piece out of bounds',
    'allgather',
    2,
    anyTrial,
    /not within/,
    ({ rank, send, recvBlock }, schedule) => swap(schedule, 1 - rank, send, recvBlock(2)),
  ],
  [
    'sizes that differ',
    'allgather',
    2,
    anyTrial,
    /which expects 0/,
    ({ rank, send }, schedule) => swap(schedule, 1 - rank, send, NOTHING),
  ],
  [
    'a forgotten own block',
    'allgather',
    2,
    anyTrial,
    /wrong data/,
    ({ rank, send, recvBlock }, schedule) => swap(schedule, 1 - rank, send, recvBlock(1 - rank)),
  ],
])('the simulator refuses %s', ([_, collective, size, wanted, message, build]) => {
  expect(() => {
    for (const trial of trialsOf(collective, size).filter(wanted))
      check(trial, (_, parameters) => ({ ...parameters, build }))
  }).toThrow(message)
})
