// Runs any collective on real ranks, and compares what it gives with a sequential calculation.
import assert from 'node:assert/strict'
import { blocks, IN_PLACE, Op, SUM } from 'tsmpi'

export const FORMS = ['blocking', 'nonblocking', 'persistent']
export const COLLECTIVES =
  `allgather allgatherv allreduce alltoall alltoallv alltoallw barrier bcast exscan gather gatherv
  reduce reduceScatter reduceScatterBlock scan scatter scatterv`.split(/\s+/)

/** An item is a 2×2 matrix of int32. */
const ITEM = 4
const UNTOUCHED = -7

const times = (a, b, at) =>
  [0, 1, 2, 3].map((cell) => {
    const [row, column] = [at + (cell & 2), at + (cell & 1)]
    return (Math.imul(a[row], b[column]) + Math.imul(a[row + 1], b[column + 2])) | 0
  })

export const MATRIX_PRODUCT = Op.create(
  (input, inout) => {
    for (let at = 0; at < input.length; at += ITEM) inout.set(times(input, inout, at), at)
  },
  { itemLength: ITEM },
)

export const isReduction = (collective) => /reduce|scan/.test(collective)
export const hasRoot = (collective) => /^(bcast|reduce|gatherv?|scatterv?)$/.test(collective)

/** Makes a call in one of `FORMS`. A persistent one runs twice, with `refill` between. */
export function callAs(form, comm, collective, args, refill = () => {}) {
  if (form === 'blocking') return comm[collective](...args)
  if (form === 'nonblocking') return comm[`i${collective}`](...args).wait()
  const request = comm[`${collective}Init`](...args)
  request.start()
  request.wait()
  refill()
  request.start()
  request.wait()
}

function dataOf(from, to, items) {
  const data = new Int32Array(ITEM * items)
  for (let at = 0; at < data.length; at++) data[at] = (from + 1) * 1009 + to * 101 + at * (from + 3) + (at % 3)
  return data
}

function combine(a, b, op) {
  if (op === SUM) return a.map((value, at) => value + b[at])
  const result = new Int32Array(a.length)
  for (let at = 0; at < a.length; at += ITEM) result.set(times(a, b, at), at)
  return result
}

/** One buffer of pieces: end to end, or `scattered` in reverse order with gaps. */
function lay(pieces, scattered) {
  const array = new Int32Array(pieces.reduce((length, piece) => length + piece.length + Number(scattered), 0))
  const starts = []
  let at = 0
  array.fill(UNTOUCHED)
  for (const index of scattered ? [...pieces.keys()].reverse() : pieces.keys()) {
    starts[index] = at
    array.set(pieces[index], at)
    at += pieces[index].length + Number(scattered)
  }
  return { array, starts, counts: pieces.map((piece) => piece.length) }
}

/** This rank's input and its expected output, each as pieces; undefined where it has none. */
function definitionOf({ rank, size }, collective, { count, root, op, inPlace }) {
  const ranks = Array.from({ length: size }, (_, each) => each)
  const varied = /[vw]$|^reduceScatter$/.test(collective)
  // Every third block is empty. In place, an alltoall must receive as much from a rank as it sends to it.
  const itemsOf = (from, to) => (varied ? ((from + (inPlace ? 1 : 2) * to + 1) % 3) * count : count)
  const between = (from, to) => dataOf(from, to, itemsOf(from, to))
  const reduced = (from, of) => [from.map(of).reduce((a, b) => combine(a, b, op))]
  const own = (from) => between(from, 0)
  const central = !hasRoot(collective) || rank === root

  if (collective === 'bcast') return { input: central ? [own(root)] : undefined, output: [own(root)] }
  if (collective.includes('gather')) return { input: [own(rank)], output: central ? ranks.map(own) : undefined }
  if (collective.startsWith('scatter')) return { input: central ? ranks.map(own) : undefined, output: [own(rank)] }
  if (collective.startsWith('alltoall'))
    return { input: ranks.map((to) => between(rank, to)), output: ranks.map((from) => between(from, rank)) }
  if (collective.startsWith('reduceScatter')) {
    const share = (from, to) => dataOf(from, to, itemsOf(to, 0))
    return { input: ranks.map((to) => share(rank, to)), output: reduced(ranks, (from) => share(from, rank)) }
  }
  const counted = ranks.slice(0, { scan: rank + 1, exscan: rank }[collective] ?? size)
  return { input: [own(rank)], output: central && counted.length > 0 ? reduced(counted, own) : undefined }
}

/** Makes one call of `count` items a block, checks its result, and gives what `explain` says of it. */
export function exercise(comm, collective, options = {}) {
  const { form = 'blocking', count = 3, root = 0, op = SUM, inPlace = false } = options
  if (collective === 'barrier') {
    callAs(form, comm, collective, [])
    return comm.explain(collective)
  }
  const { input, output } = definitionOf(comm, collective, { count, root, op, inPlace })
  const scattered = (side) => new RegExp(`^(alltoall[vw]|${side})$`).test(collective)
  const sent = input && lay(input, scattered('scatterv'))
  const expected = output && lay(output, scattered('(all)?gatherv'))
  const one = collective === 'bcast' || (inPlace && (!hasRoot(collective) || comm.rank === root))

  let initial = expected?.array.map(() => UNTOUCHED)
  if (one && collective.includes('gather')) initial.set(input[0], expected.starts[comm.rank])
  else if (one && sent && !collective.startsWith('scatter')) initial = sent.array
  const [send, recv] = [sent?.array.slice(), initial?.slice()]

  const asArgument = (array, { counts, starts }, isBlocks) => {
    if (collective === 'alltoallw') return starts.map((start, peer) => array.subarray(start, start + counts[peer]))
    return isBlocks ? blocks(array, counts, starts) : array
  }
  const sendsBlocks = scattered('scatterv|reduceScatter')
  let args = [
    send ? asArgument(send, sent, sendsBlocks) : null,
    recv ? asArgument(recv, expected ?? sent, scattered('(all)?gatherv')) : null,
  ]
  if (collective === 'bcast') args = [recv]
  else if (one && collective.startsWith('scatter')) args[1] = IN_PLACE
  else if (one) args = [IN_PLACE, collective === 'reduceScatter' ? asArgument(recv, sent, true) : args[1]]
  if (isReduction(collective)) args.push(op)
  if (hasRoot(collective)) args.push(root)

  callAs(form, comm, collective, args, () => recv?.set(initial))
  const what = `${form} ${collective} of ${count}, root ${root}, ${op.name}${inPlace ? ', in place' : ''}`
  assert.deepEqual(send, sent?.array, `${what} changed its input`)
  if (expected && args[1] !== IN_PLACE)
    assert.deepEqual(recv.subarray(0, expected.array.length), expected.array, `${what} gave a wrong result`)
  return comm.explain(collective, ...args)
}
