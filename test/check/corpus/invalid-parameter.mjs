import { BAND, Datatype, FLOAT64, SUM, view, world } from 'tsmpi'
import { doubles, other, rank, size, withWindow } from './common.mjs'

export default {
  'a destination past the last rank': [
    /ERR_RANK/,
    (wrong) => world.sendrecv(doubles(), wrong ? size : other, doubles(), other),
  ],
  'a negative tag': [/ERR_TAG/, (wrong) => world.sendrecv(doubles(), other, doubles(), other, wrong ? -5 : 5)],
  'a root past the last rank': [/ERR_ROOT/, (wrong) => world.bcast(doubles(), wrong ? size : size - 1)],
  'a plain array as a buffer': [/ERR_BUFFER/, (wrong) => world.bcast(wrong ? [1, 2] : doubles(2))],
  'a bitwise operation on floats': [/ERR_OP/, (wrong) => world.allreduce(doubles(), doubles(), wrong ? BAND : SUM)],
  'a gather into too short an array': [/ERR_COUNT/, (wrong) => world.gather(doubles(), doubles(wrong ? 1 : size))],
  'a view past the end of its array': [
    /ERR_(BUFFER|COUNT)/,
    (wrong) => world.bcast(view(doubles(4), Datatype.vector(wrong ? 3 : 2, 1, 2, FLOAT64), 1)),
  ],
  'a communicator used after free': [
    /ERR_COMM/,
    (wrong) => {
      const comm = world.dup()
      if (wrong) comm.free()
      comm.barrier()
      comm.free()
    },
  ],
  'a put past the end of the window': [
    /ERR_RMA_RANGE/,
    (wrong) =>
      withWindow((window) => {
        window.fence()
        if (rank === 0) window.put(doubles(2), 1, wrong ? 3 : 2)
        window.fence()
      }),
  ],
}
