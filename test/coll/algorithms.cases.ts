// Real runs of each of tuned's algorithms. The simulator covers far more sizes: see algorithms.test.ts.
import assert from 'node:assert/strict'
import { Datatype, IN_PLACE, INT32, mca, SUM, view, world } from 'tsmpi'
import { COLLECTIVES, exercise, FORMS, hasRoot, isReduction, MATRIX_PRODUCT } from './exercise.ts'

export const ranks = [2, 3, 6]

const { rank, size } = world
const settingOf = (collective) => `coll_tuned_${collective.replace(/[A-Z]/g, '_$&').toLowerCase()}_algorithm`
const declared = new Map(mca.list().map((setting) => [setting.name, setting]))
const algorithmsOf = (collective) => declared.get(settingOf(collective))?.values.slice(1) ?? []

function eachAlgorithm(collective, segmentSize, body) {
  const comm = world.dup()
  const setting = settingOf(collective)
  const parameters = { segmentsize: segmentSize, chain_fanout: 2, max_requests: 2 }
  for (const algorithm of algorithmsOf(collective)) {
    const given = Object.entries(parameters).map(([suffix, value]) => [`${setting}_${suffix}`, value])
    const known = given.filter(([name]) => declared.has(name))
    comm.configure({ [setting]: algorithm, ...Object.fromEntries(known) })
    body(comm, algorithm)
  }
  comm.free()
}

function runsEach(collective) {
  // On the native engine only blocking calls use our algorithms.
  const forms = world.explain('barrier').component === 'native' ? ['blocking'] : FORMS
  const roots = hasRoot(collective) ? [...Array(size).keys()] : [0]
  eachAlgorithm(collective, 2000, (comm, algorithm) => {
    const { component, reason, ...chosen } = exercise(comm, collective, { count: size + 1103, root: roots.at(-1) })
    assert.equal(component, 'tuned')
    if (chosen.algorithm !== algorithm)
      assert.match(reason, new RegExp(`${algorithm} needs .*, so ${chosen.algorithm} runs`))
    for (const [index, form] of forms.entries()) {
      exercise(comm, collective, { form, count: size + 1, inPlace: true, root: roots[index % roots.length] })
      for (const root of isReduction(collective) ? roots : [])
        exercise(comm, collective, { form, count: size + 1, root, op: MATRIX_PRODUCT })
    }
  })
}

export const cases = {
  ...Object.fromEntries(
    COLLECTIVES.filter((collective) => algorithmsOf(collective).length > 0).map((collective) => [
      `each ${collective} algorithm gives the sequential result`,
      () => runsEach(collective),
    ]),
  ),

  'every rank gets the same bits from a sum that depends on its order'() {
    const check = (comm) => {
      for (const length of [1, 4099]) {
        const data = new Float64Array(length).fill([1e16, 1, -1e16, 1][rank % 4])
        comm.allreduce(IN_PLACE, data, SUM)
        assert.deepEqual(data, world.values.bcast(data))
      }
    }
    check(world)
    eachAlgorithm('allreduce', 800, check)
  },

  'a broadcast is cut by bytes, not by the count or layout of any one rank'() {
    const expected = Int32Array.from({ length: 70 }, (_, at) => at + 1)
    for (const segmentSize of [0, 7, 100]) {
      eachAlgorithm('bcast', segmentSize, (comm) => {
        const step = rank % 3 === 1 ? 2 : 1
        const data = rank === 0 ? expected.slice() : new Int32Array(70 * step)
        const layouts = [
          () => view(data, Datatype.contiguous(10, INT32), 7),
          () => view(data, Datatype.vector(70, 1, 2, INT32)),
        ]
        comm.bcast(rank === 0 || step === 2 ? layouts[step - 1]() : data)
        assert.deepEqual(
          data.filter((_, at) => at % step === 0),
          expected,
        )
      })
    }
  },
}
