// The comparison with a full sweep takes minutes, and is bench/tuning.ts.
import { execFileSync } from 'node:child_process'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { CLI } from '../harness/paths.ts'
import type { Suite } from '../harness/suite.ts'

async function secondsToTune(ranks: number): Promise<number> {
  const folder = mkdtempSync(join(tmpdir(), 'tsmpi-tune-'))
  const start = performance.now()
  try {
    execFileSync(process.execPath, [CLI, 'tune', '-n', `${ranks}`], { cwd: folder, stdio: 'pipe' })
    return (performance.now() - start) / 1000
  } finally {
    rmSync(folder, { recursive: true })
  }
}

export default {
  title: 'Tuning',
  figures: [2, 8].map((ranks) => ({
    work: `tune-${ranks}`,
    label: `tsmpi tune on ${ranks} ranks`,
    unit: 's',
    measure: () => secondsToTune(ranks),
    atMost: 30,
  })),
} satisfies Suite
