// The one loop in which a rank waits, and its twin for awaited goals.
//
// To park, a rank sets ASLEEP, clears its bells, and looks at everything a last time. Whoever then changes something
// that it may wait for calls `wake` afterwards, so either the look sees the change or `wake` sees ASLEEP.

import { awaitCompiler } from '../../compiler.ts'
import type { Goal } from '../engine.ts'
import { giveWay, pollingTime } from './cores.ts'
import { resetBells } from './inbox.ts'
import { Door, LAST_QUESTION } from './job-memory.ts'
import { advanceReceives } from './receiving.ts'
import { acquire, CROWDED, me, myDoor, wake, words } from './seat.ts'
import { assistSends, flushBacklogs } from './sending.ts'
import { beginStint, latestQuestion, observer } from './stuck.ts'
import { ownDesk } from './window-desk.ts'

/** The polls between two yields, which take a few microseconds. */
const SPINS = CROWDED ? 0 : 150
/** The fruitless polls after which a rank does work that its peers would do better, were they inside the library. */
const PATIENCE = CROWDED ? 4 : 200
/** A parked rank looks around after the first of these, in case a bell was missed as it parked, and then seldom. */
const FIRST_NAP_MS = 1
const NAP_MS = 1000
const KEEP_ALIVE_MS = 150

const MIN_SWEEP = 16

/** Some may have been reached since they were last polled. */
const pursued: Goal[] = []
let sweepAt = MIN_SWEEP

export function pursue(goal: Goal): void {
  // What it needs may be here already, and then no peer would wake this rank for it.
  if (watcherState === 'parked') wake(me)
  if (pursued.push(goal) < sweepAt) return
  advancePursued()
  sweepAt = Math.max(MIN_SWEEP, 2 * pursued.length)
}

export function anyPursued(): boolean {
  return pursued.length > 0
}

function advancePursued(): boolean {
  let kept = 0
  for (let i = 0; i < pursued.length; i++) if (!pursued[i].poll()) pursued[kept++] = pursued[i]
  if (kept === pursued.length) return false
  while (pursued.length > kept) pursued.pop()
  return true
}

/**
 * Advances all that is in flight, and says whether anything moved. It also reads the rings that nothing waits for if
 * `draining`, and copies for busy receivers if `assisting`.
 */
export function progress(draining: boolean, assisting: boolean = draining): boolean {
  let moved = flushBacklogs()
  if (advanceReceives(draining)) moved = true
  if (assisting && assistSends()) moved = true
  if (pursued.length > 0 && advancePursued()) moved = true
  return moved
}

/** Sets ASLEEP, and says whether a last look found nothing to do. */
function mayPark(reached: () => boolean): boolean {
  Atomics.compareExchange(words, myDoor + Door.ASLEEP, 0, 1)
  return foundNothing(reached)
}

function foundNothing(reached: () => boolean): boolean {
  return !resetBells() && !progress(true) && !reached()
}

export function wait(goal: Goal): void {
  if (!goal.poll(true)) keepWaiting(goal)
  if (pursued.length > 0 && pursued[pursued.length - 1] === goal) pursued.pop()
}

function keepWaiting(goal: Goal): void {
  let now = 0
  let parkAt = 0
  for (let idle = 0; !goal.poll(); idle++) {
    if (progress(idle >= PATIENCE) || ownDesk.serve()) idle = -1
    else if (idle >= SPINS) {
      if (idle === SPINS) {
        now = performance.now()
        parkAt = now + pollingTime(now)
      }
      if (now >= parkAt) park(goal)
      else if (CROWDED || idle % SPINS === 0) now = giveWay(CROWDED ? now : performance.now())
    }
  }
}

function park(goal: Goal): void {
  const reached = (): boolean => goal.poll()
  wake(me)
  if (mayPark(reached) && Atomics.wait(words, myDoor + Door.ASLEEP, 1, FIRST_NAP_MS) === 'timed-out') {
    const stint = beginStint()
    for (let question = latestQuestion(); stint !== 0 && foundNothing(reached); question = latestQuestion()) {
      observer.idle(question, [goal], 'blocked')
      Atomics.wait(words, myDoor + Door.ASLEEP, stint, NAP_MS)
      if (acquire(myDoor + Door.ASLEEP) !== stint) break
    }
  }
  wake(me)
}

const watchers = new Map<() => void, Goal>()
let watcherState: 'off' | 'polling' | 'parked' = 'off'
let pollUntil = 0
let napped = false
/** Keeps the event loop from running empty in a short wait, and in a long one until that is safe. */
let lease: NodeJS.Timeout | undefined

export function whenReached(goal: Goal, callback: () => void): void {
  watchers.set(callback, goal)
  if (watcherState === 'parked') wake(me)
  else if (watcherState === 'off') {
    process.on('beforeExit', keepAlive)
    startWatching(false)
  }
}

/** A pending `waitAsync` does not keep a thread alive. The event loop is empty here, so the rank is truly blocked. */
function keepAlive(): void {
  const question = latestQuestion()
  setTimeout(() => {}, KEEP_ALIVE_MS)
  // The first time, the program's own 'beforeExit' listeners may yet find work.
  if (acquire(myDoor + Door.ASLEEP) <= 1) beginStint()
  else if (foundNothing(callReached)) observer.idle(question, [...watchers.values()], 'awaiting')
  else wake(me)
}

function renewLease(): void {
  lease ??= setTimeout(() => watcherState === 'parked' && awaitCompiler(), KEEP_ALIVE_MS)
  lease.ref().refresh()
}

function pollingEnd(): number {
  const now = performance.now()
  return now + pollingTime(now)
}

function startWatching(afterNap: boolean): void {
  watcherState = 'polling'
  napped = afterNap
  pollUntil = afterNap ? 0 : pollingEnd()
  setImmediate(watch)
}

function callReached(): boolean {
  const before = watchers.size
  for (const [callback, goal] of watchers) if (goal.poll() && watchers.delete(callback)) callback()
  if (watchers.size === before) return false
  wake(me)
  return true
}

/** As `wait`, with a turn of the event loop between polls. */
function watch(): void {
  const moved = callReached() || progress(true)
  if (moved) {
    pollUntil = pollingEnd()
    napped = false
  }
  if (watchers.size === 0) {
    watcherState = 'off'
    process.off('beforeExit', keepAlive)
    lease?.unref()
  } else if (moved || performance.now() < pollUntil || !mayPark(callReached)) {
    if (!moved) giveWay(performance.now())
    setImmediate(watch)
  } else {
    watcherState = 'parked'
    if (!napped) renewLease()
    const question = latestQuestion()
    if (question === LAST_QUESTION) observer.idle(question, [...watchers.values()], 'awaiting')
    const asleep = acquire(myDoor + Door.ASLEEP) || 1
    const nap = Atomics.waitAsync(words, myDoor + Door.ASLEEP, asleep, napped ? NAP_MS : FIRST_NAP_MS)
    // A host that only wants an answer leaves the word set, and must not renew the lease each time that it asks.
    Promise.resolve(nap.value).then(() => startWatching(acquire(myDoor + Door.ASLEEP) !== 0))
  }
}
