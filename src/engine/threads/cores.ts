// What a waiting rank does with its core. Yielding is the cheapest way to let a peer run, but it has two traps:
//
// - Linux, above all in a virtual machine, wakes a thread on its waker's core and can leave two ranks there for
//   seconds while another core idles. A rank that finds this moves, without staying bound.
// - A yield to a thread that computes gives away a whole time slice, where a parked rank is woken at once.
import { libc, yieldCore } from '../../datatype/libc.ts'
import { Door } from './job-memory.ts'
import { CROWDED, layout, me, myDoor, words } from './seat.ts'

/** Waking a parked thread costs tens of microseconds, which is 1% of this. */
const POLLING_MS = 4
/** While yields lose time slices: how long a rank polls before it parks, and when it tries yielding again. */
const CONTESTED_POLLING_MS = CROWDED ? 0 : 0.03
const CONTESTED_FOR_MS = 100
/** A yield that takes longer than the first has let another thread run; than the second, for a time slice. */
const SWITCH_MS = 0.0015
/** Among many ranks a yield is long even when all of them only poll, and parking would be slower still. */
const SLICE_MS = 1 + layout.size ** 2 / 200
const MOVE_INTERVAL_MS = 0.5

let yields = 0
let slicesLost = 0
let contestedUntil = 0
let nextMove = 0

/** How long a wait that starts now should poll before it parks. */
export function pollingTime(now: number): number {
  return now < contestedUntil ? CONTESTED_POLLING_MS : POLLING_MS
}

/** Lets other threads run, where that pays. Takes and gives the time. */
export function giveWay(now: number): number {
  if (now < contestedUntil) return performance.now()
  yieldCore()
  const after = performance.now()
  if (after - now < SWITCH_MS) return after
  slicesLost = after - now > SLICE_MS ? slicesLost + 1 : 0
  // A compiler thread's burst soon ends, so the first respite is short.
  if (slicesLost > 2) contestedUntil = after + Math.min(CONTESTED_FOR_MS, 2 ** (slicesLost - 2))
  if (!CROWDED && after > nextMove && process.platform === 'linux') leaveSharedCore(after)
  return after
}

/** Yields unless that has been losing time slices, and says whether it did. It reads the clock only now and then. */
export function yieldBriefly(): boolean {
  if (contestedUntil > 0 || ++yields % 16 === 0) {
    const now = performance.now()
    if (now < contestedUntil) return false
    contestedUntil = 0
    giveWay(now)
  } else yieldCore()
  return true
}

let scheduler: ReturnType<typeof openScheduler> | undefined

function openScheduler(): Record<'getCore' | 'getAffinity' | 'setAffinity', (...args: unknown[]) => number> {
  return {
    getCore: libc.func('int sched_getcpu()'),
    getAffinity: libc.func('int sched_getaffinity(int, size_t, void *)'),
    setAffinity: libc.func('int sched_setaffinity(int, size_t, void *)'),
  }
}

function leaveSharedCore(now: number): void {
  nextMove = now + MOVE_INTERVAL_MS
  scheduler ??= openScheduler()
  const core = scheduler.getCore()
  words[myDoor + Door.CORE] = core + 1
  const taken: number[] = []
  for (let rank = 0; rank < layout.size; rank++) {
    const door = layout.door(rank)
    if (rank !== me && words[door + Door.ASLEEP] === 0) taken.push(words[door + Door.CORE] - 1)
  }
  if (!taken.includes(core)) return
  const allowed = new Uint8Array(128)
  if (scheduler.getAffinity(0, allowed.length, allowed) !== 0) return
  const free = allowed.slice()
  for (const each of taken) free[each >> 3] &= ~(1 << (each & 7))
  words[myDoor + Door.CORE] = 0
  if (scheduler.setAffinity(0, free.length, free) === 0) scheduler.setAffinity(0, allowed.length, allowed)
}
