// The operations in the table that `measure` builds.
import { MpiError } from '../errors.ts'
import type { Communicator } from '../mpi/communicator.ts'
import { SUM } from '../op/op.ts'
import type { Step } from './stopwatch.ts'
import { arrays, collectiveStep, periodOf, pingPongStep, write } from './workloads.ts'

export interface Probe {
  readonly kind: 'point-to-point' | 'one-sided' | 'collective'
  readonly operation: string
  /** The ranks that take part, on those ranks. Undefined on all if the operation cannot be measured. */
  readonly team: Communicator | undefined
  readonly period: number
  step(bytes: number): Step
  /** The nonblocking form, with `compute` between its start and its end. */
  overlapped(bytes: number, compute: () => void): Step
}

function pointToPoint(pair: Communicator): Omit<Probe, 'kind' | 'operation' | 'team'> {
  const ready = new Uint8Array(0)
  return {
    period: 2,
    step: (bytes) => pingPongStep(pair, bytes),
    overlapped(bytes, compute) {
      const [send, recv] = arrays(bytes)
      return () => {
        if (pair.rank === 0) {
          pair.recv(ready, 1)
          pair.send(send, 1)
        } else {
          const request = pair.irecv(recv, 0)
          pair.send(ready, 0)
          compute()
          request.wait()
        }
      }
    },
  }
}

/** Some libraries have no one-sided support on some networks. */
function windowOn(pair: Communicator | undefined, bytes: number) {
  try {
    return pair?.allocateWindow(Float64Array, bytes / 8)
  } catch (error) {
    if (error instanceof MpiError) return undefined
    throw error
  }
}

/** Runs `work` on the probes for messages of up to `mostBytes`. Pairs are the first and the last rank. Collective. */
export function withProbes<T>(comm: Communicator, mostBytes: number, work: (probes: Probe[]) => T): T {
  const { rank, size } = comm
  const pair = comm.split(size > 1 && (rank === 0 || rank === size - 1) ? 0 : null) ?? undefined
  const window = windowOn(pair, mostBytes)
  window?.lockAll()

  const oneSided = (operation: 'put' | 'get'): Probe => {
    const overlapped = (bytes: number, compute: () => void): Step => {
      const [data] = arrays(bytes)
      return (iteration) => {
        if (rank > 0) return
        write(data, iteration)
        window?.[operation](data, 1)
        compute()
        window?.flush(1)
      }
    }
    const step = (bytes: number) => overlapped(bytes, () => {})
    return { kind: 'one-sided', operation, team: window && pair, period: 1, step, overlapped }
  }
  const collective = (operation: 'bcast' | 'allreduce'): Probe => ({
    kind: 'collective',
    operation,
    team: comm,
    period: periodOf(operation, size),
    step: (bytes) => collectiveStep(comm, operation, bytes),
    overlapped(bytes, compute) {
      const [send, recv] = arrays(bytes)
      return () => {
        const request = operation === 'bcast' ? comm.ibcast(recv) : comm.iallreduce(send, recv, SUM)
        compute()
        request.wait()
      }
    },
  })

  const result = work([
    { kind: 'point-to-point', operation: 'send', team: pair, ...pointToPoint(pair as Communicator) },
    oneSided('put'),
    oneSided('get'),
    collective('bcast'),
    collective('allreduce'),
  ])
  window?.unlockAll()
  window?.free()
  pair?.free()
  return result
}
