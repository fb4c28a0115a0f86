import { blocks, MAX, SUM, world } from 'tsmpi'
import { doubles, rank } from './common.mjs'

const odd = (wrong) => wrong && rank === 1

export default {
  'a message received as another type': [
    /ERR_MISMATCH.*expects int32, but rank 0 sent float32/,
    (wrong) =>
      rank ? world.recv(wrong ? new Int32Array(2) : new Float32Array(2)) : world.send(new Float32Array(2), 1),
  ],
  'a message longer than its receive': [
    /ERR_TRUNCATE/,
    (wrong) => (rank ? world.recv(doubles(wrong ? 2 : 4)) : world.send(doubles(3), 1)),
  ],
  'a value received as a buffer': [
    /ERR_MISMATCH.*met a value/,
    (wrong) => (!rank ? world.values.send('hi', 1) : wrong ? world.recv(doubles(99)) : world.values.recv()),
  ],
  'another tag': [
    /ERR_DEADLOCK.*only the tag differs/s,
    (wrong) => (rank ? world.recv(doubles(), 0, wrong ? 6 : 5) : world.send(doubles(), 1, 5)),
  ],
  'another communicator': [
    /ERR_DEADLOCK.*only the communicator differs/s,
    (wrong) => {
      const copy = world.dup()
      if (rank) (wrong ? world : copy).recv(doubles(), 0)
      else copy.send(doubles(), 1)
    },
  ],
  'two roots': [/ERR_MISMATCH(?=.*root 0)(?=.*root 1)/, (wrong) => world.bcast(doubles(), odd(wrong) ? 1 : 0)],
  'two roots without blocking': [
    /ERR_MISMATCH(?=.*root 0)(?=.*root 1)/,
    (wrong) => world.ibcast(doubles(), odd(wrong) ? 1 : 0).wait(),
  ],
  'two operations': [
    /ERR_MISMATCH(?=.*SUM)(?=.*MAX)/,
    (wrong) => world.reduce(doubles(), doubles(), odd(wrong) ? MAX : SUM),
  ],
  'two operations on values': [
    /ERR_MISMATCH(?=.*SUM)(?=.*MAX)/,
    (wrong) => world.values.allreduce([1n], odd(wrong) ? MAX : SUM),
  ],
  'two sizes': [/ERR_MISMATCH(?=.*16 bytes)(?=.*24 bytes)/, (wrong) => world.bcast(doubles(odd(wrong) ? 3 : 2))],
  'two element types': [
    /ERR_MISMATCH(?=.*int32)(?=.*float32)/,
    (wrong) => world.bcast(odd(wrong) ? new Int32Array(2) : new Float32Array(2)),
  ],
  'a block of another size': [
    /ERR_MISMATCH.*expects 16 bytes.*with 8 bytes/,
    (wrong) => world.gatherv(doubles(odd(wrong) ? 1 : 2), rank ? null : blocks(doubles(4), [2, 2])),
  ],
  'two shapes of grid': [
    /ERR_MISMATCH(?=.*1,2)(?=.*2,1)/,
    (wrong) => world.createCart(odd(wrong) ? [1, 2] : [2, 1]).free(),
  ],
}
