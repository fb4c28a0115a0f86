// The one loop in which a rank waits, and its twin for awaited goals.
//
// To park, a rank sets ASLEEP, clears its bells, and looks at everything a last time. Whoever then changes something
// that it may wait for calls `wake` afterwards, so either the look sees the change or `wake` sees ASLEEP.
import { availableParallelism } from 'node:os'
import { yieldCore } from '../../datatype/libc.ts'
import type { Goal } from '../engine.ts'
import { Door } from './job-memory.ts'
import { advanceReceives } from './receiving.ts'
import { silenceBells } from './ring.ts'
import { layout, me, myDoor, wake, words } from './seat.ts'
import { assistSends, flushBacklogs } from './sending.ts'

/** With more ranks than cores, a spin only keeps the awaited rank from running. */
export const CROWDED: boolean = layout.size > availableParallelism()
const SPINS = CROWDED ? 0 : 150
/** The fruitless polls after which a rank does work that its peers would do better, were they inside the library. */
const PATIENCE = CROWDED ? 4 : 200
/** Waking a parked thread costs tens of microseconds, which is 1% of this. */
const YIELD_MS = 4
/** Polling costs a load for each bell that is set, so stale ones are cleared this often. */
const POLLS_PER_SILENCE = 256
const KEEP_ALIVE_MS = 100

const pursued = new Set<Goal>()
let polls = 0

export function pursue(goal: Goal): void {
  pursued.add(goal)
}

/** Advances all that is in flight, and says whether anything moved. */
export function progress(thorough: boolean): boolean {
  let moved = flushBacklogs()
  if (advanceReceives(thorough)) moved = true
  if (thorough && assistSends()) moved = true
  if (pursued.size > 0) for (const goal of pursued) if (goal.poll()) moved = pursued.delete(goal)
  if (layout.size > 8 && ++polls % POLLS_PER_SILENCE === 0) silenceBells()
  return moved
}

/** Sets ASLEEP, and says whether a last look found nothing to do. */
function mayPark(reached: () => boolean): boolean {
  Atomics.store(words, myDoor + Door.ASLEEP, 1)
  return !silenceBells() && !progress(true) && !reached()
}

export function wait(goal: Goal): void {
  let parkAt = 0
  for (let idle = 0; !goal.poll(); idle++) {
    if (progress(idle >= PATIENCE)) idle = -1
    else if (idle < SPINS) continue
    else if (idle <= SPINS + PATIENCE || performance.now() < parkAt) {
      if (idle === SPINS + PATIENCE) parkAt = performance.now() + YIELD_MS
      yieldCore()
    } else park(goal)
  }
}

function park(goal: Goal): void {
  if (mayPark(() => goal.poll())) Atomics.wait(words, myDoor + Door.ASLEEP, 1)
  wake(me)
}

const watchers = new Map<() => void, Goal>()
let watcherState: 'off' | 'polling' | 'parked' = 'off'
let pollUntil = 0

export function whenReached(goal: Goal, callback: () => void): void {
  if (watchers.size === 0) process.on('beforeExit', keepAlive)
  watchers.set(callback, goal)
  if (watcherState === 'parked') wake(me)
  else if (watcherState === 'off') startWatching()
}

/** A pending `waitAsync` does not keep a thread alive. The event loop is empty here, so the rank is truly blocked. */
function keepAlive(): void {
  setTimeout(() => {}, KEEP_ALIVE_MS)
}

function startWatching(): void {
  watcherState = 'polling'
  pollUntil = performance.now() + YIELD_MS
  setImmediate(watch)
}

function callReached(): boolean {
  const before = watchers.size
  for (const [callback, goal] of watchers) if (goal.poll() && watchers.delete(callback)) callback()
  return watchers.size < before
}

/** As `wait`, with a turn of the event loop between polls. */
function watch(): void {
  const moved = callReached() || progress(true)
  if (moved) pollUntil = performance.now() + YIELD_MS
  if (watchers.size === 0) {
    watcherState = 'off'
    process.off('beforeExit', keepAlive)
  } else if (moved || performance.now() < pollUntil || !mayPark(callReached)) {
    if (CROWDED && !moved) yieldCore()
    setImmediate(watch)
  } else {
    watcherState = 'parked'
    Promise.resolve(Atomics.waitAsync(words, myDoor + Door.ASLEEP, 1).value).then(startWatching)
  }
}
