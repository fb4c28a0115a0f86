import { arithmeticRates, linkRate, readRates, sliceBytes } from '../coll/components/offload.ts'
import { callError, current, describeValue } from '../errors.ts'
import { typeNamed } from '../op/item-type.ts'
import { ELEMENTWISE_OPS, type Op, SUM } from '../op/op.ts'
import { reducerOf } from '../op/reducer.ts'
import { bestSeconds, sampleOperands } from '../op/timing.ts'
import { Communicator } from './communicator.ts'

/**
 * Measures how fast each rank applies `op` to `type`, accelerators included, and how fast ranks exchange data. From
 * then on, `comm` sends such reductions to its fastest ranks where that pays. Collective.
 *
 * @returns The settings that it gave `comm`, which a later job can start with instead.
 */
export function measureOffload(comm: Communicator, op: Op = SUM, type = 'float64'): Record<string, string | number> {
  current.call = 'measureOffload'
  if (!(comm instanceof Communicator))
    throw callError('ERR_COMM', `needs a communicator, but got ${describeValue(comm)}.`)
  const itemType = typeNamed(type)
  if (itemType === undefined)
    throw callError('ERR_TYPE', `needs a type's name, such as "float32", but got ${describeValue(type)}.`)
  if (!ELEMENTWISE_OPS.includes(op)) throw callError('ERR_OP', 'needs a predefined operation on numbers, such as SUM.')
  const { stack } = reducerOf(op, itemType)
  const { settings } = comm.collectives
  const bytes = Math.ceil(settings.get(sliceBytes) / itemType.bytes) * itemType.bytes
  const rateOf = (run: () => void): number => Math.ceil(bytes / Math.max(bestSeconds(run), 1e-9) / 1e6)

  const { rank, size } = comm
  const team = comm.dup()
  const operands = sampleOperands(itemType, bytes)
  const [outgoing, incoming] = [new Uint8Array(bytes).fill(1), new Uint8Array(bytes)]
  const exchange = (): unknown => team.sendrecv(outgoing, (rank + 1) % size, incoming, (rank + size - 1) % size)
  const measured = new Float64Array(2 * size)
  team.allgather(
    Float64Array.of(
      rateOf(exchange),
      rateOf(() => stack.reduce(operands)),
    ),
    measured,
  )
  team.free()

  const byWorldRank: number[] = []
  for (const [member, worldRank] of comm.context.members.entries()) byWorldRank[worldRank] = measured[2 * member + 1]
  const table = readRates(settings).set(
    `${op.name}:${type}`,
    Array.from(byWorldRank, (rate) => rate ?? 0),
  )
  const found = {
    [arithmeticRates.name]: [...table].map(([pair, rates]) => `${pair && `${pair}=`}${rates}`).join(';'),
    [linkRate.name]: measured.reduce((least, rate, at) => (at % 2 === 0 ? Math.min(least, rate) : least)),
  }
  comm.configure(found)
  return found
}
