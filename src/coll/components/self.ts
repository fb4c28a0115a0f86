import type { Chooser, CollComponent } from '../component.ts'
import type { Algorithm } from '../shape.ts'

function locally(algorithm: string, build: Algorithm): Chooser {
  return () => ({ component: 'self', algorithm, build, reason: 'the communicator has one rank' })
}

const nothing = locally('nothing', () => {})
const whole = locally('copy', ({ send, recv }, schedule) => schedule.copy(send, recv))
const intoBlock = locally('copy', ({ send, recvBlock }, schedule) => schedule.copy(send, recvBlock(0)))
const fromBlock = locally('copy', ({ sendBlock, recv }, schedule) => schedule.copy(sendBlock(0), recv))
const block = locally('copy', ({ sendBlock, recvBlock }, schedule) => schedule.copy(sendBlock(0), recvBlock(0)))

/** On one rank, a collective is at most a copy. */
export const self: CollComponent = {
  name: 'self',
  priority: 75,
  offer: ({ size }) =>
    size > 1
      ? undefined
      : {
          allgather: intoBlock,
          allgatherv: intoBlock,
          allreduce: whole,
          alltoall: block,
          alltoallv: block,
          alltoallw: block,
          barrier: nothing,
          bcast: nothing,
          exscan: nothing,
          gather: intoBlock,
          gatherv: intoBlock,
          reduce: whole,
          reduceScatter: fromBlock,
          reduceScatterBlock: fromBlock,
          scan: whole,
          scatter: fromBlock,
          scatterv: fromBlock,
        },
}
