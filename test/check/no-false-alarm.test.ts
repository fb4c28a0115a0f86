// The library's own cases are correct programs, as long as they neither rely on buffering nor make mistakes on purpose.
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { ROOT, scratchProject, tsmpi } from '../support/jobs.ts'

const { program } = scratchProject()
const runner = program(
  `const { cases } = await import(process.argv[2])
  for (const run of Object.values<() => unknown>(cases)) {
    await run()
    world.barrier()
  }`,
  'mts',
)

test.each(['coll/collectives', 'mpi/topologies', 'mpi/requests'])('the cases of %s pass with --check', async (file) => {
  const outcome = await tsmpi(['run', '-n', '2', '--check', runner, join(ROOT, `test/${file}.cases.ts`)])
  expect(outcome).toMatchObject({ status: 0, stderr: '' })
})
