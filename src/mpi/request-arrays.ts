import type { Engine } from '../engine/engine.ts'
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
  if (Array.isArray(requests)) return
  throw callError('ERR_REQUEST', `needs an array of requests, but got ${describeValue(requests)}.`)
}

function requestAt(requests: Requests, index: number): MpiRequest<unknown> {
  const request: unknown = requests[index]
  if (request instanceof MpiRequest) return request
  throw callError('ERR_REQUEST', `needs an array of requests, but found ${describeValue(request)} at index ${index}.`)
}

function enterAll(call: string, requests: Requests): void {
  enter(call, requests)
  for (let i = 0; i < requests.length; i++) requestAt(requests, i)
}

/** A search of a long array goes on from where the last one ended, so that taking all one by one is not quadratic. */
const LONG_ARRAY = 64
const resumeAt = new WeakMap<Requests, number>()

/** Adds up to `most` active requests that are ready to `found`. Gives the engine, if it met any active one. */
function search(requests: Requests, most: number, found: number[]): Engine | undefined {
  const { length } = requests
  const resumes = most === 1 && length > LONG_ARRAY
  const start = resumes ? (resumeAt.get(requests) ?? 0) : 0
  let engine: Engine | undefined
  for (let i = 0; i < length && found.length < most; i++) {
    const index = (start + i) % length
    const { operation, work } = requestAt(requests, index)
    if (operation === undefined) continue
    engine = work.engine
    if (operation.poll()) found.push(index)
  }
  if (resumes && found.length > 0) resumeAt.set(requests, found[0])
  return engine
}

/** The indices of up to `most` active requests that are ready. */
function findReady(requests: Requests, most: number, blocking: boolean): number[] {
  const found: number[] = []
  const engine = search(requests, most, found)
  if (engine === undefined || found.length > 0) return found
  const poll = (): boolean => {
    if (found.length === 0) search(requests, most, found)
    return found.length > 0
  }
  if (blocking) engine.wait({ poll, needs: () => requests.flatMap((request) => request.operation?.needs() ?? []) })
  else {
    engine.progress()
    poll()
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
  const ready = findReady(requests, most, blocking)
  // A failure is thrown alone, so that no other request's completion is lost with it.
  const failed = ready.find((index) => requests[index].operation?.error !== undefined)
  if (failed !== undefined) requests[failed].finish()
  return ready.map((index) => ({ index, result: requests[index].finish() as ResultOf<R[number]> }))
}

/** Blocks until all have completed, and gives their results in order. */
export function waitAll<const R extends Requests>(requests: R): { -readonly [K in keyof R]: ResultOf<R[K]> } {
  enterAll('waitAll', requests)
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
  enterAll('testAll', requests)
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
  enterAll('startAll', requests)
  for (const request of requests) {
    request.checkStartable()
    request.restart()
  }
}
