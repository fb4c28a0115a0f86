import { waitAll, waitAny, world } from 'tsmpi'
import { doubles, other, rank } from './common.mjs'

const exchange = () => [world.irecv(doubles(), other), world.isend(doubles(), other)]

export default {
  'a send never waited for': [
    /ERR_PENDING.*isend at \S*request-life-cycle.mjs:\d+/s,
    (wrong) => waitAll(exchange().slice(0, wrong ? 1 : 2)),
  ],
  'a request left over by waitAny': [/ERR_PENDING/, (wrong) => (wrong ? waitAny : waitAll)(exchange())],
  'a collective never waited for': [
    /ERR_PENDING.*ibarrier/s,
    (wrong) => {
      const request = world.ibarrier()
      if (!wrong || rank) request.wait()
    },
  ],
  'a cancelled receive never waited for': [
    /ERR_PENDING.*irecv/s,
    (wrong) => {
      const request = world.irecv(doubles(), other, 99)
      request.cancel()
      if (!wrong) request.wait()
    },
  ],
  'a persistent request started twice': [
    /ERR_REQUEST/,
    (wrong) => {
      const request = rank ? world.recvInit(doubles(), 0) : world.sendInit(doubles(), 1)
      request.start()
      if (!wrong) request.wait()
      request.start()
      request.wait()
    },
  ],
  'a persistent send never started': [
    /ERR_DEADLOCK/,
    (wrong) => {
      const request = rank ? world.recvInit(doubles(), 0) : world.sendInit(doubles(), 1)
      if (!wrong || rank) request.start()
      request.wait()
    },
  ],
}
