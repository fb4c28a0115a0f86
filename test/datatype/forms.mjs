// The other rank is forms.c.
import { deepEqual } from 'node:assert/strict'
import { COMPLEX128, Datatype, FLOAT64, pack, span, view, world, zip } from 'tsmpi'

const N = 3000
const weights = Float64Array.from({ length: N }, (_, i) => i + 0.5)
const values = Int32Array.from({ length: N }, (_, i) => -i)
const empty = () => [new Float64Array(N), new Int32Array(N)]

for (const form of [
  (w) => view(w, Datatype.vector(N / 3, 1, 3, FLOAT64)),
  (w) => view(w, COMPLEX128),
  span,
  (w) => zip(w.subarray(0, N / 2), w.subarray(N / 2)),
  zip,
]) {
  const [sent, returned] = [form(weights, values), form(...empty())]
  world.sendrecv(sent, 1, returned, 1)
  deepEqual(pack(returned), pack(sent))
}

const copies = empty()
world.bcast(span(...copies), 1)
deepEqual(copies, [weights, values])

const gathered = [new Float64Array(2), new Int32Array(2)]
world.gather(zip(weights, values).subarray(3, 4), zip(...gathered))
deepEqual(gathered, [Float64Array.of(3.5, 7.5), Int32Array.of(-3, -7)])
console.log('all returned')
