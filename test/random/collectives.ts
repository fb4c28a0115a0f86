import * as mpi from 'tsmpi'
import { blocks, IN_PLACE, type MpiRequest, Op, span, zip } from 'tsmpi'
import { dataOf, type Elements, type ElementType, FORMS, type Forms, INT32, TestBuffer, TYPES } from './buffers.ts'
import { hash, range } from './random.ts'
import type { Link, Scene } from './scene.ts'

/** One rank's arguments. `load` writes a round's inputs, and says what should come of them. */
interface Setup {
  args: unknown[]
  buffers: TestBuffer[]
  load(round: number): void
  loosen?(): void
}

/** Makes the choices that ranks share, and gives a maker of fresh arguments of that one shape. */
type Plan = (scene: Scene, name: string, type: ElementType, root: number, inPlace: boolean) => () => Setup

/** A buffer of several blocks: end to end, in any order with gaps (`v`), or each on its own (`w`). */
export function cut({ own }: Scene, type: ElementType, counts: number[], style: string, forms: Forms = FORMS.any) {
  const starts = counts.map(() => 0)
  if (style === 'w') {
    const buffers = counts.map((count) => new TestBuffer(own, type, count))
    return { argument: buffers.map(({ buffer }) => buffer), buffers, owners: buffers, starts }
  }
  const scattered = style === 'v' && own.oneIn(2)
  let end = 0
  for (const block of scattered ? own.shuffled(range(counts.length)) : range(counts.length)) {
    starts[block] = end
    end += counts[block] + (scattered ? own.below(2) : 0)
  }
  const whole = new TestBuffer(own, type, end, style === 'v' ? FORMS.elementwise : forms)
  const argument = style === 'v' ? blocks(whole.buffer, counts, scattered ? starts : undefined) : whole.buffer
  return { argument, buffers: [whole], owners: counts.map(() => whole), starts }
}

const moving: Plan = (scene, name, type, root, inPlace) => {
  const { rank, size } = scene.comm
  const [, family, style] = /(gather|scatter|allgather|alltoall)([vw]?)$/.exec(name.toLowerCase()) as string[]
  const neighbors = name.startsWith('neighbor') ? scene.neighbors : undefined
  const personal = family === 'scatter' || family === 'alltoall'
  const [salt, most] = [scene.shared.below(), scene.count(type, size * size)]
  // Symmetric, as an exchange in place needs.
  const countOf = (from: number, key: number) => (style ? [0, most, most >> 1, 1][hash(salt, from + key) % 4] : most)
  const everyone = (present: boolean) => (present ? range(size) : [])
  const dests = family === 'gather' ? [root] : everyone(family !== 'scatter' || rank === root)
  const sources = family === 'scatter' ? [root] : everyone(family !== 'gather' || rank === root)
  const outgoing = personal ? (neighbors?.destinations.map(({ key }) => key) ?? dests) : [0]
  const incoming: Link[] = (neighbors?.sources ?? sources.map((peer) => ({ peer, key: rank }))).map(
    ({ peer, key }) => ({
      peer,
      key: personal ? key : 0,
    }),
  )
  const rooted = family === 'gather' || family === 'scatter'
  const here = inPlace && !neighbors && (!rooted || rank === root)
  return () => {
    const sendCounts = outgoing.map((key) => countOf(rank, key))
    const recvCounts = incoming.map(({ peer, key }) => countOf(peer, key))
    const send = cut(scene, type, sendCounts, personal ? style : '')
    const recv = cut(scene, type, recvCounts, family === 'scatter' ? '' : style)
    const args: unknown[] = [send, recv].map(({ argument, starts }) => (rooted && !starts.length ? null : argument))
    if (here) args[family === 'scatter' ? 1 : 0] = IN_PLACE
    function load(round: number) {
      const input = here && family !== 'scatter' ? recv : send
      for (const [index, key] of outgoing.entries()) {
        const block = input === recv && !personal ? rank : index
        input.owners[block].write(dataOf(sendCounts[index], salt, round, rank, key), input.starts[block])
      }
      if (here && family === 'scatter') return
      for (const [block, { peer, key }] of incoming.entries()) {
        if (peer !== mpi.PROC_NULL)
          recv.owners[block].expect(dataOf(recvCounts[block], salt, round, peer, key), recv.starts[block])
      }
    }
    return { args: rooted ? [...args, root] : args, buffers: [...send.buffers, ...recv.buffers], load }
  }
}

/** Half of these have a second part, of any type. */
const broadcasting: Plan = (scene, _, type, root) => {
  const { comm, shared, own } = scene
  const types = shared.oneIn(2) ? [type] : [type, shared.pick(TYPES)]
  const [salt, count] = [shared.below(), scene.count(type, comm.size)]
  scene.note(`${count} each of ${types.map((each) => each.Array.name)}`)
  return () => {
    const parts = types.map((each) => new TestBuffer(own, each, count, types[1] ? FORMS.numeric : FORMS.any))
    function load(round: number) {
      for (const [i, part] of parts.entries())
        part[comm.rank === root ? 'write' : 'expect'](dataOf(count, salt, round, i))
    }
    return {
      args: [types[1] ? span(...parts.map(({ buffer }) => buffer)) : parts[0].buffer, root],
      buffers: parts,
      load,
    }
  }
}

/** Associative but not commutative: composes maps x → ax + b modulo 10, whose a and b are a number's two digits. */
function compose(f: number, g: number): number {
  const a = Math.floor(f / 10)
  return ((a * Math.floor(g / 10)) % 10) * 10 + ((a * g + f) % 10)
}

const COMPOSE = Op.create((input: Elements, inout: Elements) => {
  const cast = typeof inout[0] === 'bigint' ? BigInt : Number
  for (let i = 0; i < inout.length; i++) inout[i] = cast(compose(Number(input[i]), Number(inout[i]))) as number
})

/** Each operation, its model, and what keeps its inputs exact and telling. */
const OPERATIONS: Record<string, [Op, (a: number, b: number) => number, ((input: number) => number)?]> = {
  // Small, since some libraries saturate where they should wrap.
  SUM: [mpi.SUM, (a, b) => a + b, (x) => x % 8],
  PROD: [mpi.PROD, (a, b) => a * b, (x) => 1 + Number(x < 20)],
  MIN: [mpi.MIN, Math.min],
  MAX: [mpi.MAX, Math.max],
  COMPOSE: [COMPOSE, compose, (x) => [10, 30, 70, 90][x % 4] + (x % 9)],
  BXOR: [mpi.BXOR, (a, b) => a ^ b],
  BOR: [mpi.BOR, (a, b) => a | b, (x) => 1 << (x % 7)],
  LAND: [mpi.LAND, (a, b) => a & b, (x) => Number(x > 9)],
}

const reducing: Plan = (scene, name, type, root, inPlace) => {
  const { rank, size } = scene.comm
  const usable = Object.entries(OPERATIONS).slice(0, type.Array.name.startsWith('Float') ? 5 : undefined)
  const [opName, [op, combine, narrow = (x: number) => x]] = scene.shared.pick(usable)
  const scatters = name.startsWith('reduceScatter')
  const [salt, most] = [scene.shared.below(), scene.count(type, size * size)]
  const counts = range(size).map((r) =>
    name === 'reduceScatter' ? hash(salt, r) % (most + 1) : Math.ceil(most / size),
  )
  const before = (end: number) => counts.slice(0, end).reduce((sum, count) => sum + count, 0)
  const total = scatters ? before(size) : most
  const [start, end] = scatters ? [before(rank), before(rank + 1)] : [0, total]
  const inputs = { reduce: rank === root ? size : 0, scan: rank + 1, exscan: rank }[name] ?? size
  const here = inPlace && (name !== 'reduce' || rank === root)
  scene.note(`${opName} of ${total}`)
  return () => {
    const forms = name === 'reduceScatter' ? FORMS.elementwise : FORMS.numeric
    const send = new TestBuffer(scene.own, type, total, forms)
    const recv = here ? send : new TestBuffer(scene.own, type, end - start, forms)
    const input = name === 'reduceScatter' ? blocks(send.buffer, counts) : send.buffer
    const args = here ? [IN_PLACE, input, op] : [input, inputs === 0 && scene.own.oneIn(2) ? null : recv.buffer, op]
    function load(round: number) {
      const inputOf = (source: number) => dataOf(total, salt, round, source).map(narrow)
      send.write(inputOf(rank))
      const parts = range(inputs).map((source) => inputOf(source).subarray(start, end))
      if (inputs > 0) recv.expect(parts.reduce((a, b) => a.map((value, i) => combine(value, b[i]))))
    }
    // MPI leaves these parts undefined.
    const loosen = () => recv.ignore(name === 'exscan' && rank === 0 ? 0 : end - start, here ? total : end - start)
    return { args: name === 'reduce' ? [...args, root] : args, buffers: [send, recv], load, loosen }
  }
}

/** An allreduce of pairs, whose two parts mostly differ in width. */
const locating: Plan = (scene, _, type) => {
  const { rank, size } = scene.comm
  const [salt, count] = [scene.shared.below(), scene.count(type, size * size)]
  scene.note(`MAXLOC of ${count}`)
  return () => {
    const buffers = [type, INT32, type, INT32].map((each) => new TestBuffer(scene.own, each, count, FORMS.zippable))
    const [values, indices, maxima, places] = buffers
    function load(round: number) {
      const inputs = range(size).map((source) => dataOf(count, salt, round, source))
      const best = inputs.reduce((a, b) => a.map((value, i) => Math.max(value, b[i])))
      values.write(inputs[rank])
      indices.write(best.map(() => rank))
      maxima.expect(best)
      places.expect(best.map((value, i) => inputs.findIndex((input) => input[i] === value)))
    }
    return { args: [zip(values.buffer, indices.buffer), zip(maxima.buffer, places.buffer), mpi.MAXLOC], buffers, load }
  }
}

function planned(plan: Plan, names: string): Record<string, Plan> {
  return Object.fromEntries(names.split(' ').map((name) => [name, plan]))
}

const COLLECTIVES: Record<string, Plan> = {
  barrier: () => () => ({ args: [], buffers: [], load() {} }),
  bcast: broadcasting,
  ...planned(moving, 'gather gatherv scatter scatterv allgather allgatherv alltoall alltoallv alltoallw'),
  ...planned(reducing, 'reduce scan exscan reduceScatter reduceScatterBlock'),
  allreduce: (scene, ...rest) => (scene.shared.oneIn(3) ? locating : reducing)(scene, ...rest),
}
const NEIGHBORLY = planned(
  moving,
  'neighborAllgather neighborAllgatherv neighborAlltoall neighborAlltoallv neighborAlltoallw',
)

/** Any collective in any form, often many times over, since the library keeps what it prepared for a shape. */
export async function collective(scene: Scene): Promise<void> {
  const { comm, shared, own } = scene
  const [name, plan] = shared.entry(scene.neighbors && shared.oneIn(2) ? NEIGHBORLY : COLLECTIVES)
  const method = shared.pick([name, name, `i${name}`, `${name}Init`])
  const [type, root, inPlace] = [shared.pick(TYPES), shared.below(comm.size), shared.oneIn(3)]
  const rounds = shared.pick([1, 1, 1, 2, 3, 12, scene.native ? 4 : 40])
  const waits = own.oneIn(2)
  scene.note(`${rounds} × ${method} of ${type.Array.name}, root ${root}${inPlace ? ', in place' : ''}`)
  const make = plan(scene, name, type, root, inPlace)
  const call = ({ args }: Setup) => Reflect.apply(Reflect.get(comm, method), comm, args) as MpiRequest | undefined
  let kept = make()
  const persistent = method.endsWith('Init') ? call(kept) : undefined
  for (let round = 0; round < rounds; round++) {
    if (round > 0 && (persistent || (waits && method !== name))) await scene.settle()
    if (round > 0 && !persistent && ((method !== name && !waits) || own.oneIn(4))) {
      const fresh = make()
      // A program may put other buffers into the same lists.
      if (name.endsWith('w') && own.oneIn(2))
        fresh.args = fresh.args.map((list, i) =>
          Array.isArray(list) ? Object.assign(kept.args[i] as object, list) : list,
        )
      kept = fresh
    }
    const setup = kept
    const check = () => {
      setup.loosen?.()
      for (const buffer of setup.buffers) buffer.check()
    }
    setup.load(round)
    scene.dawdle()
    persistent?.start()
    const request = persistent ?? call(setup)
    if (request) scene.defer(request, check)
    else check()
  }
}
