// A variant joins a form of call and a form of buffer with "+", as in "persistent+zip". Either may be left out.
import { equal } from 'node:assert/strict'
import { FLOAT64, type MpiRequest, span, view, world, zip } from 'tsmpi'
import type { Loop } from '../../harness/suite.ts'
import { consume, rewrite } from '../touch.ts'

export const CALL_FORMS = ['blocking', 'nonblocking', 'awaited', 'persistent']

/** `count` doubles in the variant's form, and the one array that holds them all. */
export function bufferFor(count: number, variant: string) {
  const array = new Float64Array(variant.includes('column') ? 2 * count : count)
  const halves = [array.subarray(0, count / 2), array.subarray(count / 2)] as const
  if (variant.includes('column')) return { array, buffer: view(array, FLOAT64.resized(0, 16), count) }
  if (variant.includes('span')) return { array, buffer: span(halves[1], halves[0]) }
  return { array, buffer: variant.includes('zip') ? zip(...halves) : array }
}

/** The ranks whose numbers add up to the result's first block, and to its last if that differs. */
export type Sources = readonly [first: readonly number[], last?: readonly number[]]

export interface Touches {
  readonly written?: Float64Array
  readonly read?: Float64Array
  readonly sources?: Sources
}

export function verifierOf({ read, sources }: Touches): Loop['verify'] {
  if (!read || !sources) return undefined
  const [first, last = first] = sources
  return (iteration) => {
    const sum = (ranks: readonly number[]): number => ranks.reduce((total, rank) => total + iteration + rank, 0)
    equal(read[0], sum(first))
    equal(read.at(read.length < 8 ? -1 : -8), sum(last))
  }
}

/** Writes `iteration + rank`, makes the call and reads the result. */
export function loopOver(call: () => unknown, touches: Touches, awaited = false): Loop {
  const { written, read } = touches
  const { rank } = world
  const step = (iteration: number): void => {
    if (written) rewrite(written, iteration + rank)
    call()
    if (read) consume(read)
  }
  const awaitedStep = async (iteration: number): Promise<void> => {
    if (written) rewrite(written, iteration + rank)
    await call()
    if (read) consume(read)
  }
  return { step: awaited ? awaitedStep : step, verify: verifierOf(touches) }
}

/** Binds a method in the variant's form: `bcast`, `ibcast(…).wait()`, `ibcast` to be awaited, or `bcastInit`. */
export function bindCall(comm: object, name: string, variant: string, args: readonly unknown[]): () => unknown {
  const methods = comm as Record<string, (...args: unknown[]) => MpiRequest<unknown>>
  if (variant.includes('persistent')) {
    const request = methods[`${name}Init`](...args)
    return () => {
      request.start()
      request.wait()
    }
  }
  if (!/nonblocking|awaited/.test(variant)) return methods[name].bind(comm, ...args)
  const begin = methods[`i${name}`].bind(comm, ...args)
  return variant.includes('awaited') ? begin : () => begin().wait()
}
