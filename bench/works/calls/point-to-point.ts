import { ANY_SOURCE, ANY_TAG, startAll, testAll, testAny, testSome, waitAll, waitAny, waitSome, world } from 'tsmpi'
import type { Work } from '../../harness/suite.ts'
import { consume, rewrite } from '../touch.ts'
import { bindCall, bufferFor, loopOver, verifierOf } from './buffers.ts'

type Receive = (into: Float64Array, source: number) => unknown

/** A round trip. `receive` stands in for `recv`. */
function pingpong(sendName: string, receive?: Receive): Work {
  return (bytes, variant) => {
    const { rank } = world
    const [mine, result] = [bufferFor(bytes / 8, variant), bufferFor(bytes / 8, variant)]
    const send = bindCall(world, sendName, variant, [mine.buffer, 1 - rank, 0])
    const recv =
      receive?.bind(null, result.array, 1 - rank) ?? bindCall(world, 'recv', variant, [result.buffer, 1 - rank, 0])
    const writeAndSend = (iteration: number): unknown => {
      rewrite(mine.array, iteration + rank)
      return send()
    }
    const [first, second] = rank === 0 ? [writeAndSend, () => recv()] : [() => recv(), writeAndSend]
    const step = (iteration: number): void => {
      first(iteration)
      if (rank === 1) consume(result.array)
      second(iteration)
      if (rank === 0) consume(result.array)
    }
    const awaitedStep = async (iteration: number): Promise<void> => {
      await first(iteration)
      if (rank === 1) consume(result.array)
      await second(iteration)
      if (rank === 0) consume(result.array)
    }
    const verify = verifierOf({ read: result.array, sources: [[1 - rank]] })
    return { step: variant.includes('awaited') ? awaitedStep : step, verify }
  }
}

/** Both ranks send and receive at once. */
function exchange(bind: (mine: Float64Array, result: Float64Array, partner: number) => () => unknown): Work {
  return (bytes) => {
    const [written, read] = [new Float64Array(bytes / 8), new Float64Array(bytes / 8)]
    const partner = 1 - world.rank
    return loopOver(bind(written, read, partner), { written, read, sources: [[partner]] })
  }
}

function completing(complete: (requests: Parameters<typeof testAll>[0]) => unknown): Work {
  return exchange(
    (mine, result, partner) => () => complete([world.irecv(result, partner, 0), world.isend(mine, partner, 0)]),
  )
}

/** These take every form of call. */
export const pingpongWorks: Record<string, Work> = { send: pingpong('send'), ssend: pingpong('ssend') }

export const otherPointToPointWorks: Record<string, Work> = {
  wildcard: pingpong('send', (into) => world.recv(into, ANY_SOURCE, ANY_TAG)),
  probe: pingpong('send', (into, source) => world.recv(into, source, world.probe(source, 0).tag)),
  mprobe: pingpong('send', (into, source) => world.mprobe(source, 0).recv(into)),
  iprobe: pingpong('send', (into, source) => {
    while (!world.iprobe(source, 0));
    world.recv(into, source, 0)
  }),
  improbe: pingpong('send', (into, source) => {
    while (!world.improbe(source, 0)?.recv(into));
  }),
  sendrecv: exchange((mine, result, partner) => () => world.sendrecv(mine, partner, result, partner)),
  sendrecvReplace(bytes) {
    const array = new Float64Array(bytes / 8)
    const partner = 1 - world.rank
    const call = () => world.sendrecvReplace(array, partner, partner)
    return loopOver(call, { written: array, read: array, sources: [[partner]] })
  },
  waitAll: completing(waitAll),
  waitAny: completing((requests) => waitAny(requests) && waitAny(requests)),
  waitSome: completing((requests) => {
    for (let left = requests.length; left > 0; ) left -= waitSome(requests).length
  }),
  testAll: completing((requests) => {
    while (!testAll(requests));
  }),
  testAny: completing((requests) => {
    for (let left = requests.length; left > 0; ) if (testAny(requests)) left--
  }),
  testSome: completing((requests) => {
    for (let left = requests.length; left > 0; ) left -= testSome(requests).length
  }),
  startAll: exchange((mine, result, partner) => {
    const requests = [world.recvInit(result, partner, 0), world.sendInit(mine, partner, 0)]
    return () => {
      startAll(requests)
      waitAll(requests)
    }
  }),
}
