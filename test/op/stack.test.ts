import { expect, test, vi } from 'vitest'
import { load } from './load.ts'

const ones = (length, Type = Float64Array) => new Type(length).fill(1)

function adder(name, priority, type, takes, ran) {
  return {
    name,
    priority,
    offer: (pair, beneath) =>
      pair.op.name === 'SUM' && pair.type === type
        ? {
            reduce(operands) {
              if (!takes(operands.bytes)) return beneath(operands)
              ran.push(name)
              operands.forEachChunk((left, right, out) => out.set(left.map((value, i) => value + right[i])))
            },
          }
        : undefined,
  }
}

test('components mix on one operation, and stack by priority, even once a pair is in use', async () => {
  const { reduceLocal, registerOpComponent, opStacks, SUM } = await load({ op_bytes_priority: 5 })
  const ran = []
  const sum = (length, Type) => {
    const inout = ones(length, Type)
    reduceLocal(ones(length, Type), inout, SUM)
    expect(inout).toEqual(new Type(length).fill(2))
    return ran.splice(0)
  }
  expect(sum(1, Float32Array)).toEqual([])
  registerOpComponent(adder('upper', 90, 'float32', (bytes) => bytes === 4, ran))
  registerOpComponent(adder('lower', 80, 'float32', (bytes) => bytes <= 8, ran))
  registerOpComponent(adder('bytes', 70, 'int8', () => true, ran))
  expect([1, 2, 3].map((length) => sum(length, Float32Array))).toEqual([['upper'], ['lower'], []])
  expect([1, 100_000].map((length) => sum(length, Int8Array))).toEqual([['bytes'], []])
  const names = (type) =>
    opStacks()
      .find((row) => row.op === 'SUM' && row.type === type)
      .stack.map((each) => each.component)
  expect(names('float32')).toEqual(['upper', 'lower', 'opencl', 'simd', 'base'])
  expect(names('int8')).toEqual(['opencl', 'simd', 'bytes', 'base'])
})

test('op_base_verbose names what ran, and nothing looks for a device on the way', async () => {
  const { reduceLocal, SUM, lines } = await load({ op_base_verbose: 2 })
  for (const length of [1, 1, 1 << 18]) reduceLocal(ones(length), ones(length), SUM)
  expect(lines).toEqual([
    'rank 0: op: base ran SUM on 8 bytes of float64',
    'rank 0: op: base ran SUM on 8 bytes of float64',
    'rank 0: op: simd ran SUM on 2097152 bytes of float64',
  ])
})

test('simd hands down where the process can have no WebAssembly memory', async () => {
  const { reduceLocal, SUM, lines } = await load({ op_base_verbose: 1 })
  vi.spyOn(WebAssembly, 'Memory').mockImplementation(function refuse() {
    throw new RangeError('could not allocate memory')
  })
  const inout = ones(10_000)
  reduceLocal(ones(10_000), inout, SUM)
  expect(inout).toEqual(ones(10_000).fill(2))
  expect(lines).toEqual(['rank 0: op: base ran SUM on 80000 bytes of float64'])
})

test('opencl hands down where there is no loader', async () => {
  const { reduceLocal, SUM, lines } = await load({
    op_opencl_library: 'libAbsent.so',
    op_opencl_min_bytes: 0,
    op_base_verbose: 1,
  })
  const inout = ones(2)
  reduceLocal(ones(2), inout, SUM)
  expect([...inout]).toEqual([2, 2])
  expect(lines).toEqual([
    expect.stringContaining('opencl is set aside'),
    'rank 0: op: base ran SUM on 16 bytes of float64',
  ])
})

/** A device in JavaScript. */
function deviceThat(overrides) {
  let operands = []
  return {
    name: 'a model',
    supports: () => true,
    upload(left, right) {
      operands = [left, right]
    },
    compute() {},
    download(result) {
      for (let i = 0; i < result.length; i++) result[i] = operands[0][i] + operands[1][i]
    },
    ...overrides,
  }
}

test('a device that fails halfway spoils nothing, and is not asked again', async () => {
  const { reduceLocal, registerOpComponent, offloadComponent, SUM } = await load({ op_model_min_bytes: 0 })
  const sound = deviceThat({})
  let downloads = 0
  const download = (result) => {
    if (++downloads < 2) return sound.download(result)
    result.fill(99)
    throw new Error('lost')
  }
  registerOpComponent(offloadComponent('model', 99, () => ({ ...sound, download })))
  const inout = ones(1_500_000)
  for (const _ of [1, 2]) reduceLocal(ones(inout.length), inout, SUM)
  expect([...new Set(inout)]).toEqual([3])
  expect(downloads).toBe(2)
})

test.for([
  { latency: 2, expected: 'model pays from 4194304 bytes', last: 'model', compiles: true, least: 4 << 20 },
  { latency: 100, expected: 'model does not pay', last: 'host', compiles: false, least: Infinity },
])('measurement finds that $expected', async ({ latency, expected, last, compiles, least }) => {
  const library = await load({ op: 'model,host', op_model_measure_after: '8m', op_base_verbose: 2 })
  const { reduceLocal, registerOpComponent, offloadComponent, SUM, lines } = library
  // The clock moves only here: the host takes 1 ms a MiB, and the device a fixed time for each transfer.
  let now = 0
  const compute = vi.fn()
  const spend = (milliseconds) => {
    now += milliseconds
  }
  vi.spyOn(performance, 'now').mockImplementation(() => now)
  registerOpComponent({ name: 'host', priority: 1, offer: () => ({ reduce: ({ bytes }) => spend(bytes / 2 ** 20) }) })
  registerOpComponent(
    offloadComponent('model', 99, () => deviceThat({ upload: () => spend(latency), compute, download() {} })),
  )
  const [input, inout] = [ones(1 << 20), ones(1 << 20)]
  reduceLocal(input, inout, SUM)
  expect(lines).toEqual(['rank 0: op: host ran SUM on 8388608 bytes of float64'])
  reduceLocal(input, inout, SUM)
  expect(lines).toContain(`rank 0: op: ${expected} for SUM on float64`)
  expect(lines.slice(3)).toEqual([`rank 0: op: ${last} ran SUM on 8388608 bytes of float64`])
  expect(compute.mock.calls.length > 0).toBe(compiles)
  expect([...library.measuredThresholds]).toEqual([['op_model_min_bytes', least]])
})
