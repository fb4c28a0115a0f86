// Testing MPI code takes no special runner: `launch` starts the ranks and gives back each one's result.
//
//   npx vitest run examples/testing
import { launch } from 'tsmpi'
import { expect, test } from 'vitest'

const mean = new URL('./mean.ts', import.meta.url)

test.each([1, 3])('every one of %i ranks learns the mean', async (ranks) => {
  expect(await launch(mean, { ranks, data: [1, 2, 3, 10] })).toEqual(Array(ranks).fill(4))
})

test("a rank's error rejects the job, and leaves the test runner alive", async () => {
  await expect(launch(mean, { ranks: 2, data: [] })).rejects.toMatchObject({
    code: 'ERR_RANK_FAILED',
    cause: { name: 'RangeError', message: 'No numbers' },
  })
})
