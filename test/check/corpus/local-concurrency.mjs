import { Datatype, FLOAT64, SUM, startAll, view, waitAll, world } from 'tsmpi'
import { doubles, long, other, rank, UNSEEN, withWindow } from './common.mjs'

const CHANGED = (call) => new RegExp(`ERR_BUFFER.*changed the buffer of ${call} at \\S*local-concurrency.mjs:\\d+`)
const REUSED = (call) =>
  new RegExp(`ERR_BUFFER.*memory that ${call} at \\S*local-concurrency.mjs:\\d+:\\d+ still holds`)

/** Calls `use` after `complete` or, in the wrong program, before it. */
function useAround(wrong, complete, use) {
  for (const step of wrong ? [use, complete] : [complete, use]) step()
}

function transfer(wrong, data, useOnSender, useOnReceiver) {
  const request = rank ? world.irecv(data, 0) : world.isend(data, 1)
  useAround(wrong, () => request.wait(), (rank ? useOnReceiver : useOnSender) ?? (() => {}))
}

export default {
  'a send buffer changed': [CHANGED('isend'), (wrong, data = long()) => transfer(wrong, data, () => data[49_999]++)],
  'a receive buffer changed': [
    CHANGED('irecv'),
    (wrong, data = doubles()) => transfer(wrong, data, undefined, () => data[0]++),
  ],
  'a receive buffer read': [
    UNSEEN,
    (wrong, data = doubles()) => transfer(wrong, data, undefined, () => Math.sqrt(data[0])),
  ],
  'a persistent send buffer changed': [
    CHANGED('sendInit'),
    (wrong, data = doubles()) => {
      const requests = [world.sendInit(data, other), world.recvInit(doubles(), other)]
      data[0]++
      startAll(requests)
      useAround(
        wrong,
        () => waitAll(requests),
        () => data[0]++,
      )
    },
  ],
  'two receives into crossing columns': [
    REUSED('irecv'),
    (wrong, matrix = doubles(9)) => {
      const column = (j) => view(matrix.subarray(j), Datatype.vector(3, 1, 3, FLOAT64), 1)
      if (rank) waitAll([world.irecv(column(0), 0), world.irecv(wrong ? matrix.subarray(3, 6) : column(1), 0)])
      else for (const j of [0, 1]) world.send(column(j), 1)
    },
  ],
  'a receive buffer sent on': [
    REUSED('irecv'),
    (wrong, data = doubles()) => {
      const request = world.irecv(data, other)
      world.send(wrong ? data : doubles(), other)
      request.wait()
    },
  ],
  "a collective's input changed": [
    CHANGED('iallreduce'),
    (wrong, data = doubles()) => {
      const request = world.iallreduce(data, doubles(), SUM)
      useAround(
        wrong,
        () => request.wait(),
        () => data[0]++,
      )
    },
  ],
  "a collective's output broadcast": [
    REUSED('iallreduce'),
    (wrong, data = doubles()) => {
      const request = world.iallreduce(doubles(), data, SUM)
      useAround(
        wrong,
        () => request.wait(),
        () => world.bcast(data),
      )
    },
  ],
  "a put's buffer changed": [
    CHANGED('window.put'),
    (wrong, data = doubles()) =>
      withWindow((window) => {
        window.fence()
        window.put(data, other)
        useAround(
          wrong,
          () => window.fence(),
          () => data[0]++,
        )
      }),
  ],
  "a get's buffer put": [
    REUSED('window.get'),
    (wrong, data = doubles()) =>
      withWindow((window) => {
        window.lock(other)
        window.get(data, other, 0)
        useAround(
          wrong,
          () => window.flush(other),
          () => window.put(data, other, 1),
        )
        window.unlock(other)
      }),
  ],
}
