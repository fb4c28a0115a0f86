// Runs on every rank. It logs each case to a file, so that the one in progress is known however the job ends.
import { appendFileSync } from 'node:fs'
import { world } from 'tsmpi'

export async function runCases(cases: Record<string, () => unknown>, { names, log }: { names: string[]; log: string }) {
  for (const name of names) {
    await cases[name]()
    // Keeps a wildcard receive from taking a message of the next case.
    world.barrier()
    if (world.rank === 0) appendFileSync(log, '.')
    world.barrier()
  }
}
