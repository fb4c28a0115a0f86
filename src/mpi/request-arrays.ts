import type { Goal } from '../engine/engine.ts'
import { callError, current, describeValue } from '../errors.ts'
import { MpiRequest } from './request.ts'

/** A request that has just completed, and where it is in the array. */
export interface Completion<T> {
  readonly index: number
  readonly result: T
}

type Requests = readonly MpiRequest<unknown>[]
type ResultOf<R> = R extends MpiRequest<infer T> ? T : never

function enter(call: string, requests: Requests): void {
  current.call = call
  if (!Array.isArray(requests))
    throw callError('ERR_REQUEST', `needs an array of requests, but got ${describeValue(requests)}.`)
  for (let i = 0; i < requests.length; i++) {
    if (requests[i] instanceof MpiRequest) continue
    throw callError('ERR_REQUEST', `needs an array of requests, but found ${describeValue(requests[i])} at index ${i}.`)
  }
}

/** The indices of up to `most` active requests that are ready, or undefined if none is active. */
function findReady(requests: Requests, most: number, blocking: boolean): number[] | undefined {
  const engine = requests.find((request) => request.operation !== undefined)?.work.engine
  if (engine === undefined) return undefined
  const found: number[] = []
  const goal: Goal = {
    poll() {
      if (found.length > 0) return true
      for (let i = 0; i < requests.length && found.length < most; i++) if (requests[i].operation?.poll()) found.push(i)
      return found.length > 0
    },
    needs: () => requests.flatMap((request) => request.operation?.needs() ?? []),
  }
  if (blocking) engine.wait(goal)
  else if (!goal.poll()) {
    engine.progress()
    goal.poll()
  }
  return found
}

function complete<R extends Requests>(
  call: string,
  requests: R,
  most: number,
  blocking: boolean,
): Completion<ResultOf<R[number]>>[] {
  enter(call, requests)
  const ready = findReady(requests, most, blocking) ?? []
  // A failure is thrown alone, so that no other request's completion is lost with it.
  const failed = ready.find((index) => requests[index].operation?.error !== undefined)
  if (failed !== undefined) requests[failed].finish()
  return ready.map((index) => ({ index, result: requests[index].finish() as ResultOf<R[number]> }))
}

/** Blocks until all have completed, and gives their results in order. */
export function waitAll<const R extends Requests>(requests: R): { -readonly [K in keyof R]: ResultOf<R[K]> } {
  enter('waitAll', requests)
  return requests.map((request) => request.finish()) as never
}

/** Blocks until one completes. Gives each request once, and `undefined` when none is left. */
export function waitAny<R extends Requests>(requests: R): Completion<ResultOf<R[number]>> | undefined {
  return complete('waitAny', requests, 1, true)[0]
}

/** Blocks until one completes, and gives all that have. Gives each request once, and `[]` when none is left. */
export function waitSome<R extends Requests>(requests: R): Completion<ResultOf<R[number]>>[] {
  return complete('waitSome', requests, requests?.length, true)
}

/** Whether all have completed. Until they have, it completes none of them. */
export function testAll(requests: Requests): boolean {
  enter('testAll', requests)
  requests.find((request) => !request.ready())?.work.engine.progress()
  if (!requests.every((request) => request.ready())) return false
  for (const request of requests) request.finish()
  return true
}

/** As `waitAny`, but gives `undefined` instead of blocking. */
export function testAny<R extends Requests>(requests: R): Completion<ResultOf<R[number]>> | undefined {
  return complete('testAny', requests, 1, false)[0]
}

/** As `waitSome`, but gives `[]` instead of blocking. */
export function testSome<R extends Requests>(requests: R): Completion<ResultOf<R[number]>>[] {
  return complete('testSome', requests, requests?.length, false)
}

/** Starts persistent requests, in order. */
export function startAll(requests: Requests): void {
  enter('startAll', requests)
  for (const request of requests) {
    request.checkStartable()
    request.restart()
  }
}
