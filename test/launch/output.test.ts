import { openSync } from 'node:fs'
import { setTimeout } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { CLI, outcomeOf, printed, scratchProject, sortedLines, start, tsmpi } from '../support/jobs.ts'

const { program, file } = scratchProject()

test.concurrent('lines written in pieces reach a slow reader whole and in order', async () => {
  const path = program(`for (let line = 0; line < 300; line++) {
      process.stdout.write(world.rank + ' ' + line + ' ')
      console.log('é'.repeat(line % 100 === 0 ? 100_000 : line))
    }
    world.barrier()
    if (world.rank === 2) throw new Error('after the output')`)
  const child = start(process.execPath, [CLI, 'run', '-n', '4', path])
  const outcome = outcomeOf(child)
  await printed(child, '\n')
  child.stdout?.pause()
  await setTimeout(300)
  child.stdout?.resume()
  const lines = (await outcome).stdout.split('\n')
  expect(lines).toHaveLength(1201)
  for (let rank = 0; rank < 4; rank++) {
    const expected = Array.from({ length: 300 }, (_, n) => `${rank} ${n} ${'é'.repeat(n % 100 === 0 ? 100_000 : n)}`)
    expect(lines.filter((line) => line.startsWith(`${rank} `))).toEqual(expected)
  }
})

test.concurrent('a rank that prints three lines and blocks for good shows all three', async () => {
  const path = program(
    'for (const n of [1, 2, 3]) console.log(n); Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)',
  )
  const child = start(process.execPath, [CLI, 'run', '-n', '1', path])
  const outcome = outcomeOf(child)
  await printed(child, '3\n')
  child.kill()
  expect((await outcome).stdout).toBe('1\n2\n3\n')
})

test.concurrent("each rank's unfinished line survives another rank's failure, tagged and apart", async () => {
  const path = program("process.stdout.write('a\\nb' + world.rank); world.barrier(); if (world.rank) world.abort(3)")
  const { stdout } = await tsmpi(['run', '-n', '2', '--tag-output', path])
  expect(sortedLines(stdout)).toEqual([
    '[1,0]<stdout>: a',
    '[1,0]<stdout>: b0',
    '[1,1]<stdout>: a',
    '[1,1]<stdout>: b1',
  ])
})

test.concurrent('output with no line ends is unchanged', async () => {
  const path = program("if (world.rank === 1) for (let i = 0; i < 1000; i++) process.stdout.write('x'.repeat(1000))")
  expect((await tsmpi(['run', '-n', '2', path])).stdout === 'x'.repeat(1_000_000)).toBe(true)
})

test.concurrent('a rank still prints after a pipeline has ended its output', async () => {
  const path = program(`import { pipeline } from 'node:stream/promises'
    await pipeline(['one\\n'], process.stdout)
    console.log('two')`)
  expect(await tsmpi(['run', '-n', '1', path])).toEqual({ status: 0, stdout: 'one\ntwo\n', stderr: '' })
})

test.concurrent('a reader that leaves ends the job quietly', async () => {
  const child = start(process.execPath, [CLI, 'run', '-n', '2', program("for (;;) console.log('more')")])
  const outcome = outcomeOf(child)
  await printed(child, 'more')
  child.stdout?.destroy()
  expect(await outcome).toMatchObject({ status: 141, stderr: '' })
})

test.concurrent('rank 0 alone reads standard input, from a pipe or a file', async () => {
  const path = program(`let bytes = 0
    for await (const chunk of process.stdin) bytes += chunk.length
    console.log(world.rank, bytes)`)
  const input = 'x'.repeat(300_000)
  for (const options of [{ input }, { stdio: [openSync(file('input', input), 'r'), 'pipe', 'pipe'] as never }]) {
    expect(sortedLines((await tsmpi(['run', '-n', '2', path], options)).stdout)).toEqual(['0 300000', '1 0'])
  }
})

test.concurrent('a program that reads one line ends while its input is still open', async () => {
  const path = program(`import { createInterface } from 'node:readline'
    const lines = createInterface({ input: process.stdin })
    lines.once('line', (line) => { console.log(line); lines.close() })`)
  const child = start(process.execPath, [CLI, 'run', '-n', '2', path])
  child.stdin?.write('first\n')
  expect(await outcomeOf(child)).toEqual({ status: 0, stdout: 'first\n', stderr: '' })
})
