import assert from 'node:assert/strict'
import fc from 'fast-check'
import {
  blocks,
  COMPLEX64,
  COMPLEX128,
  Datatype,
  FLOAT64,
  IN_PLACE,
  INT8,
  INT32,
  MAXLOC,
  Op,
  PROD,
  pack,
  SUM,
  span,
  unpack,
  view,
  waitAll,
  world,
  zip,
} from 'tsmpi'
import { laidOut, noise, recipes, upTo } from './recipes.ts'

export const ranks = [1, 2, 5]

const { rank, size } = world
const [left, right, last] = [(rank + size - 1) % size, (rank + 1) % size, size - 1]
const everyone = upTo(size)
const sum = (values: number[]) => values.reduce((a, b) => a + b, 0)
const same = (a: Uint8Array, b: Uint8Array, what?: string) => assert.equal(Buffer.compare(a, b), 0, what)

/** Short, packed by the sender, and copied by both ranks. */
const LENGTHS = [2, 1500, 17_000]
const GAP = -7

/** Each lays out `n` float64, for an even `n`, in arrays whose other elements are `GAP`. */
const FORMS = {
  plain: (n: number, array) => array(n),
  column: (n: number, array) => view(array(9 * n), FLOAT64.resized(0, 72), n),
  reversed: (n: number, array) => view(array(n + 1), FLOAT64.resized(0, -8), n, n),
  swapped: (n: number, array) => view(array(2 * n), Datatype.indexed([1, 1], [2, 0], FLOAT64), n / 2),
  span: (n: number, array) => span(array(n / 2), view(array(n), FLOAT64.resized(0, 16), n / 2)),
  zip: (n: number, array) => zip(array(n / 2), array(n / 2)),
  'unlike zip': (n: number, array) => zip(array(n / 2), view(array(n), FLOAT64.resized(0, 16), n / 2)),
}
type Form = keyof typeof FORMS
const NAMES = Object.keys(FORMS) as Form[]

/** A buffer that holds `values`, and a check of what it holds later, which also sees writes between its elements. */
function holding(form: Form, values: number[]) {
  const arrays: Float64Array[] = []
  const buffer = FORMS[form](
    values.length,
    (length: number) => arrays[arrays.push(new Float64Array(length).fill(GAP)) - 1],
  )
  const bytesOf = (numbers: number[]) => new Uint8Array(new Float64Array(numbers).buffer)
  unpack(bytesOf(values), buffer)
  const expect = (expected: number[]) => {
    same(pack(buffer), bytesOf(expected), `wrong data in a ${form} of ${values.length}`)
    unpack(bytesOf(values.map(() => GAP)), buffer)
    assert.ok(
      arrays.every((array) => array.every((value) => value === GAP)),
      `a gap in a ${form} was written`,
    )
  }
  /** Elements as items, for `blocks`. */
  const items = (elements: number) => (['swapped', 'zip', 'unlike zip'].includes(form) ? elements / 2 : elements)
  return { buffer, expect, items }
}

const dataOf = (owner: number, n: number, start = 0) => upTo(n).map((i) => 100_000 * owner + start + i)
const zeros = (n: number) => new Array(n).fill(0)

/** Each form sends and receives, and neighbouring ranks use different ones. */
function inEveryForm(
  check: (n: number, sending: (values: number[]) => ReturnType<typeof holding>, receiving: typeof sending) => void,
  lengths = [2, 3000],
) {
  for (const n of lengths) {
    for (const i of NAMES.keys()) {
      const [sent, received] = [i + rank, 3 * i + 2 * rank].map((j) => NAMES[j % NAMES.length])
      check(
        n,
        (values) => holding(sent, values),
        (values) => holding(received, values),
      )
    }
  }
}

const pairsOf = (owner: number, n: number) =>
  [Float64Array.from(dataOf(owner, n), (x) => x + 0.5), Int32Array.from(dataOf(owner, n))] as const
const noPairs = (n: number) => [new Float64Array(n), new Int32Array(n)] as const

export const cases = {
  'point to point'() {
    inEveryForm((n, sending, receiving) => {
      const [mine, got, replaced] = [sending(dataOf(rank, n)), receiving(zeros(n)), sending(dataOf(rank, n))]
      world.sendrecv(mine.buffer, right, got.buffer, left)
      got.expect(dataOf(left, n))
      const requests = [world.recvInit(got.buffer, right), world.sendInit(mine.buffer, left)]
      for (const request of requests) request.start()
      waitAll(requests)
      got.expect(dataOf(right, n))
      world.sendrecvReplace(replaced.buffer, right, left)
      replaced.expect(dataOf(left, n))
    }, LENGTHS)
  },

  'a shorter message fills the start of a layout, and a longer one is refused'() {
    inEveryForm((n, sending, receiving) => {
      const got = receiving(zeros(n + 2))
      const status = world.sendrecv(new Float64Array(dataOf(rank, n + 1)), right, got.buffer, left)
      assert.equal(status.bytes, 8 * (n + 1))
      got.expect([...dataOf(left, n + 1), 0])
      if (size === 1) return
      const request = world.isend(sending(zeros(n + 4)).buffer, right)
      assert.throws(() => world.recv(got.buffer, left), { code: 'ERR_TRUNCATE' })
      request.wait()
    })
  },

  'random nested datatypes, to and from bytes'() {
    for (const [recipe, count] of fc.sample(fc.tuple(recipes(), fc.nat(3)), { seed: 4, numRuns: 250 })) {
      const { indices, length, over, isWritable } = laidOut(recipe, count)
      const [theirs, packed] = [noise(length, left), new Uint8Array(indices.length)]
      world.sendrecv(over(noise(length, rank)), right, packed, left)
      same(
        packed,
        Uint8Array.from(indices, (i) => theirs[i]),
        JSON.stringify([recipe, count]),
      )
      if (!isWritable) continue
      const [mine, back, expected] = [noise(length, rank), new Uint8Array(length), new Uint8Array(length)]
      world.sendrecv(packed, left, over(back), right)
      for (const i of indices) expected[i] = mine[i]
      same(back, expected, JSON.stringify([recipe, count]))
    }
  },

  'a stride of one byte backwards'() {
    const got = new Int8Array(4)
    for (const [type, count] of [
      [Datatype.vector(4, 1, -1, INT8), 1],
      [INT8.resized(0, -1), 4],
      [Datatype.contiguous(4, INT8.resized(0, -1)), 1],
    ] as const) {
      world.sendrecv(view(Int8Array.of(1, 2, 3, 4), type, count, 3), right, got.fill(0), left)
      assert.deepEqual([...got], [4, 3, 2, 1])
    }
  },

  'the deepest datatype'() {
    let type = INT8
    for (let i = 0; i < 256; i++) type = Datatype.hindexed([1], [1], type)
    const got = new Int8Array(257)
    world.sendrecv(view(new Int8Array(257).fill(5), type), right, view(got, type), left)
    assert.deepEqual([got[255], got[256]], [0, 5])
  },

  'pairs from two arrays arrive in two arrays, in structs, or as bytes'() {
    const struct = Datatype.struct([
      { type: FLOAT64, offset: 0 },
      { type: INT32, offset: 8 },
    ])
    for (const n of LENGTHS) {
      const forms = [
        () => zip(...noPairs(n)),
        () => view(new Float64Array(2 * n), struct, n),
        () => new Uint8Array(12 * n),
      ]
      for (const [from, into] of forms.flatMap((a) => forms.map((b) => [a(), b()]))) {
        unpack(pack(zip(...pairsOf(rank, n))), from)
        const { count } = world.sendrecv(from, right, into, left)
        assert.equal(count, into instanceof Uint8Array ? 12 * n : n)
        same(pack(into), pack(zip(...pairsOf(left, n))))
      }
      const got = noPairs(n)
      world.sendrecv(span(...pairsOf(rank, n)), right, span(...got), left)
      assert.deepEqual(got, pairsOf(left, n))
    }
  },

  'one pair from each rank is gathered into two arrays'() {
    const all = noPairs(size)
    world.gather(zip(...pairsOf(rank, 4)).subarray(3, 4), rank === last ? zip(...all) : null, last)
    if (rank === last)
      assert.deepEqual(
        all.map((array) => [...array]),
        [0.5, 0].map((add) => everyone.map((r) => 100_000 * r + 3 + add)),
      )
    const mine = noPairs(1)
    world.scatter(rank === last ? zip(...all) : null, span(...mine), last)
    assert.deepEqual([mine[0][0], mine[1][0]], [100_000 * rank + 3.5, 100_000 * rank + 3])
  },

  'columns of one matrix are exchanged, unless they are the same'() {
    const matrix = Float64Array.from(dataOf(rank, 12))
    const column = (j: number) => view(matrix.subarray(j), Datatype.vector(3, 1, 4, FLOAT64))
    world.sendrecv(column(2), right, column(0), left)
    assert.deepEqual(
      [matrix[0], matrix[4], matrix[8]],
      [2, 6, 10].map((i) => 100_000 * left + i),
    )
    assert.throws(() => world.sendrecv(column(2), right, column(2), left), { code: 'ERR_BUFFER' })
    assert.throws(() => world.irecv(view(matrix, FLOAT64.resized(0, 4), 2), left), { code: 'ERR_BUFFER' })
  },

  'a request outlives its datatype, however many others are made'() {
    const got = holding('swapped', zeros(4000))
    const requests = [
      world.irecv(got.buffer, left, 1),
      world.isend(holding('span', dataOf(rank, 4000)).buffer, right, 1),
    ]
    const [scratch, two] = [new Int8Array(4), new Int8Array(2)]
    const self = world.split(rank)
    for (let i = 0; i < 5000; i++) self.sendrecv(view(scratch, Datatype.vector(2, 1, 2, INT8)), 0, two, 0)
    self.free()
    waitAll(requests)
    got.expect(dataOf(left, 4000))
  },

  'bcast, gather, scatter, allgather and alltoall'() {
    inEveryForm((n, sending, receiving) => {
      const everything = everyone.flatMap((r) => dataOf(r, n))
      const [mine, one, all] = [sending(dataOf(rank, n)), receiving(dataOf(rank, n)), receiving(zeros(n * size))]
      world.bcast(one.buffer, last)
      one.expect(dataOf(last, n))
      world.gather(mine.buffer, all.buffer, last)
      all.expect(rank === last ? everything : zeros(n * size))
      world.iscatter(sending(everything).buffer, one.buffer, last).wait()
      one.expect(dataOf(rank, n))
      world.allgather(mine.buffer, all.buffer)
      all.expect(everything)
      const [rows, turned] = [sending(dataOf(rank, n * size)), everyone.flatMap((r) => dataOf(r, n, n * rank))]
      const request = world.alltoallInit(rows.buffer, all.buffer)
      request.start()
      request.wait()
      all.expect(turned)
      world.alltoall(IN_PLACE, rows.buffer)
      rows.expect(turned)
    })
  },

  'the v and w collectives'() {
    inEveryForm((n, sending, receiving) => {
      const counts = everyone.map((r) => n * r)
      const everything = everyone.flatMap((r) => dataOf(r, counts[r]))
      const [mine, all] = [sending(dataOf(rank, n * rank)), receiving(zeros(sum(counts)))]
      world.allgatherv(mine.buffer, blocks(all.buffer, counts.map(all.items)))
      all.expect(everything)
      const [whole, part] = [sending(everything), receiving(zeros(n * rank))]
      world.scatterv(blocks(whole.buffer, counts.map(whole.items)), part.buffer, 0)
      part.expect(dataOf(rank, n * rank))

      const [rows, backwards] = [sending(dataOf(rank, n * size)), receiving(zeros(n * size))]
      const places = everyone.map((r) => backwards.items(n * (last - r)))
      world.alltoallv(
        blocks(
          rows.buffer,
          everyone.map(() => rows.items(n)),
        ),
        blocks(
          backwards.buffer,
          everyone.map(() => backwards.items(n)),
          places,
        ),
      )
      backwards.expect(everyone.toReversed().flatMap((r) => dataOf(r, n, n * rank)))

      const pieces = everyone.map((r) => receiving(zeros(n * ((r + rank) % 3))))
      world.alltoallw(
        everyone.map((r) => sending(dataOf(rank, n * ((r + rank) % 3), r)).buffer),
        pieces.map(({ buffer }) => buffer),
      )
      for (const r of everyone) pieces[r].expect(dataOf(r, n * ((r + rank) % 3), rank))
    })
  },

  reductions() {
    const add = Op.create((input, inout) => {
      for (let i = 0; i < input.length; i++) inout[i] += input[i]
    })
    const total = (owners: number, n: number, start = 0) =>
      upTo(n).map((i) => 100_000 * sum(upTo(owners)) + owners * (start + i))
    inEveryForm(
      (n, sending, receiving) => {
        const [mine, result] = [sending(dataOf(rank, n)), receiving(zeros(n))]
        world.allreduce(mine.buffer, result.buffer, SUM)
        result.expect(total(size, n))
        world.iscan(mine.buffer, result.buffer, SUM).wait()
        result.expect(total(rank + 1, n))
        world.reduceScatterBlock(sending(dataOf(rank, n * size)).buffer, result.buffer, SUM)
        result.expect(total(size, n, n * rank))
        world.reduce(mine.buffer, result.buffer, SUM, last)
        if (rank === last) result.expect(total(size, n))
        world.allreduce(IN_PLACE, mine.buffer, SUM)
        mine.expect(total(size, n))
        const column = holding('column', dataOf(rank, n))
        world.allreduce(IN_PLACE, column.buffer, add)
        column.expect(total(size, n))
      },
      [2, 5000],
    )
  },

  'complex numbers sum and multiply, and MAXLOC takes a zip'() {
    for (const [Type, complex] of [
      [Float32Array, COMPLEX64],
      [Float64Array, COMPLEX128],
    ] as const) {
      const [mine, result] = [view(Type.of(1, 1, 9, 9, 0, 2), Datatype.vector(2, 1, 2, complex)), new Type(4)]
      world.allreduce(mine, view(result, complex), PROD)
      assert.deepEqual(
        [...result].map((x) => x + 0),
        { 1: [1, 1, 0, 2], 2: [0, 2, -4, 0], 3: [-2, 2, 0, -8], 5: [-4, -4, 0, 32] }[size],
      )
      world.allreduce(mine, view(result, complex), SUM)
      assert.deepEqual([...result], [size, size, 0, 2 * size])
    }
    const best = noPairs(2)
    world.allreduce(zip(Float64Array.of(rank, 5), Int32Array.of(rank, rank)), zip(...best), MAXLOC)
    assert.deepEqual(best, [Float64Array.of(last, 5), Int32Array.of(last, 0)])
  },
}
