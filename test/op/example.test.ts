import { join } from 'node:path'
import { expect, test } from 'vitest'
import { ROOT, scratchProject, tsmpi } from '../support/jobs.ts'

const { program } = scratchProject()

test('the example component loads as a tool, mixes, stacks and reads its setting', async () => {
  const app = program(`import { MAX, reduceLocal, SUM } from 'tsmpi'
    for (const [Type, length, op] of [[Float32Array, 2, SUM], [Float32Array, 3, SUM], [Int8Array, 1, MAX], [Int8Array, 1, SUM]]) {
      const inout = new Type(length).fill(2)
      reduceLocal(new Type(length).fill(3), inout, op)
      console.log(inout.join())
    }`)
  const tool = join(ROOT, 'examples/op-component.ts')
  const { status, stdout } = await tsmpi(['run', '-n', '1', '--tool', tool, '--mca', 'op_example_max_bytes', '8', app])
  expect(stdout.trim().split('\n')).toEqual([
    'census: first SUM on float32',
    'example: runs SUM on 8 bytes of float32',
    '5,5',
    'example: hands down SUM on 12 bytes of float32',
    '5,5,5',
    'census: first MAX on int8',
    'example: runs MAX on 1 bytes of int8',
    '3',
    'census: first SUM on int8',
    '5',
  ])
  expect(status).toBe(0)
})
