// Many short accesses from the same few arrays, with every operation and the whole range of each type. A window has a
// lane for each origin, where every old value is known, and a last one for which all of them contend.
import assert from 'node:assert/strict'
import * as mpi from 'tsmpi'
import { type Elements, type ElementType, TYPES } from './buffers.ts'
import { type Random, range } from './random.ts'
import type { Scene } from './scene.ts'
import { makeWindow } from './windows.ts'

/** On numbers for floats, and on bigints for integers. Those before `LAND` take floats. */
const MODELS = {
  SUM: (a, b) => a + b,
  PROD: (a, b) => a * b,
  MIN: (a, b) => (typeof a === 'number' ? Math.min(a, b) : [a, b][Number(b < a)]),
  MAX: (a, b) => (typeof a === 'number' ? Math.max(a, b) : [a, b][Number(b > a)]),
  LAND: (a, b) => Number(Boolean(a && b)),
  LOR: (a, b) => Number(Boolean(a || b)),
  LXOR: (a, b) => Number(!a !== !b),
  BAND: (a, b) => a & b,
  BOR: (a, b) => a | b,
  BXOR: (a, b) => a ^ b,
  REPLACE: (_, b) => b,
  NO_OP: (a) => a,
} satisfies Record<string, (a: number, b: number) => number>
type Name = keyof typeof MODELS

const isFloat = (type: ElementType) => type.Array.name.startsWith('Float')
const wrapped = (type: ElementType, value: number) =>
  type.cast(BigInt.asIntN(8 * type.datatype.size, BigInt(value)) as never)

function combine(type: ElementType, name: Name, there: Elements, given: Elements): void {
  const exact = (value: number) => (isFloat(type) ? value : BigInt(value)) as number
  for (const [i, value] of given.entries()) {
    const result = MODELS[name](exact(there[i]), exact(value))
    there[i] = isFloat(type) ? result : wrapped(type, result)
  }
}

/** Floats give the same result in any order, and only threads promise anything of NaN and the sign of zero. */
function operand(random: Random, type: ElementType, name: Name, odd: boolean): number {
  if (!isFloat(type))
    return wrapped(type, random.pick([0, 1, -1, random.below(9), random.below() * random.below() * 3 + 1]))
  if (name === 'PROD') return random.pick([1, -1])
  return odd && name !== 'SUM' && random.oneIn(30)
    ? random.pick([Number.NaN, -0, 0, -Infinity])
    : 2 * random.below(50) - 49
}

/** As lists, since NaNs differ in their bits. */
function assertSame(actual: Elements, expected: Elements, what: string): void {
  assert.deepEqual([...actual], [...expected], `${what} gave ${actual}, not ${expected}`)
}

export function atomics(scene: Scene): void {
  const { comm, shared, own, native } = scene
  const { rank, size } = comm
  const [type, lane] = [shared.pick(TYPES), shared.pick([1, 2, 5, 40])]
  const names = (Object.keys(MODELS) as Name[]).slice(0, isFloat(type) ? 4 : -2)
  const [contested, habit] = [shared.pick(names), shared.pick(names)]
  const window = makeWindow(scene, type, lane * (size + 1))
  const models = range(size).map(() => new type.Array(lane * (size + 1)).fill(type.cast(1)))
  window.lock(rank)
  window.array.set(models[rank])
  window.unlock(rank)
  comm.barrier()
  const arrays = [1, shared.below(lane) + 1].map((length) => [new type.Array(length), new type.Array(length)])
  const [targets, calls] = [range(2).map(() => shared.below(size)), shared.pick([10 * size, native ? 60 : 800])]
  const locks = shared.pick(['lockAll', 'shared', 'exclusive'])
  scene.note(`${calls} accesses under ${locks}, mostly ${habit}, contending with ${contested}`)
  if (locks === 'lockAll') window.lockAll()
  for (let call = 0; call < calls; call++) {
    const [origin, target, contends] = [shared.below(size), shared.pick(targets), shared.oneIn(3)]
    const name = contends ? contested : shared.pick<Name>([habit, habit, shared.pick(names), 'REPLACE', 'NO_OP'])
    const [given, fetched] = shared.pick(arrays)
    const offset = (contends ? size : origin) * lane + shared.below(lane - given.length + 1)
    const there = models[target].subarray(offset, offset + given.length)
    const old = there.slice()
    for (const i of given.keys()) given[i] = operand(shared, type, name, !native)
    combine(type, name, there, given)
    if (origin !== rank) continue
    const op: mpi.Op = Reflect.get(mpi, name)
    const fetching: Record<string, () => unknown> = {
      getAccumulate: () => window.getAccumulate(given, fetched, target, offset, op),
      rgetAccumulate: () => window.rgetAccumulate(given, fetched, target, offset, op).wait(),
    }
    const writing: Record<string, () => unknown> = {
      accumulate: () => window.accumulate(given, target, offset, op),
      raccumulate: () => window.raccumulate(given, target, offset, op).wait(),
    }
    if (name === 'REPLACE')
      writing.put = () => window[own.pick(['put', 'rput'] as const)](given, target, offset)?.wait()
    if (name === 'NO_OP')
      fetching.get = () => window[own.pick(['get', 'rget'] as const)](fetched, target, offset)?.wait()
    if (given.length === 1) fetching.fetchAndOp = () => fetched.fill(window.fetchAndOp(given[0], target, offset, op))
    // MPI does not make a swap atomic beside other operations, and one needs the very bits that are there.
    if (
      given.length === 1 &&
      !(native && contends) &&
      !(isFloat(type) && /MIN|MAX/.test(name) && contends) &&
      !old.includes(Number.NaN)
    )
      fetching.compareAndSwap = () => {
        for (let guess = fetched.slice(); ; guess = fetched.slice()) {
          const wanted = guess.slice()
          combine(type, name, wanted, given)
          if (Object.is(fetched.fill(window.compareAndSwap(guess[0], wanted[0], target, offset))[0], guess[0])) return
        }
      }
    const [how, access] = own.entry(name === 'NO_OP' ? fetching : { ...fetching, ...writing })
    if (locks !== 'lockAll') window.lock(target, { shared: locks === 'shared' })
    access()
    if (locks !== 'lockAll') window.unlock(target)
    else window[contends && own.oneIn(2) ? 'flushLocal' : 'flush'](target)
    if (how in fetching && !contends) assertSame(fetched, old, `${how} with ${name}`)
  }
  if (locks === 'lockAll') window.unlockAll()
  comm.barrier()
  window.lock(rank)
  assertSame(window.array, models[rank], 'the window')
  window.unlock(rank)
  window.free()
}
