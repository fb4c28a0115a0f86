// Runs every test/**/*.cases.ts on every engine. See test/README.md.
import { mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { type LaunchOptions, launch } from 'tsmpi'
import { afterAll, describe, test } from 'vitest'
import { installations, isSelected, MPI_ADVICE, skipWithout } from './support/installations.ts'

interface CaseFile {
  ranks: number[]
  cases: Record<string, () => unknown>
  mca?: LaunchOptions['mca']
  engines?: ('threads' | 'native')[]
}

/** Libraries spin while they wait, so more ranks than this crawl on a small machine. */
const MOST_NATIVE_RANKS = 4
const SECONDS_FOR_A_CASE = Number(process.env.TSMPI_TEST_SECONDS ?? 60)

const scratch = mkdtempSync(join(tmpdir(), 'tsmpi-cases-'))
afterAll(() => rmSync(scratch, { recursive: true }))

/** Runs cases in one job until one fails. Gives how many passed, and the error of the next. */
async function runJob(file: string, names: string[], options: LaunchOptions) {
  const log = join(mkdtempSync(join(scratch, 'job-')), 'passed')
  writeFileSync(log, '')
  const stuck = new AbortController()
  const watchdog = setInterval(() => {
    if (Date.now() - statSync(log).mtimeMs < SECONDS_FOR_A_CASE * 1000) return
    stuck.abort(new Error(`The case took more than ${SECONDS_FOR_A_CASE} s.`))
  }, 500)
  const program = new URL('./support/run-cases.ts', import.meta.url)
  const error = await launch(program, { ...options, data: { file, names, log }, signal: stuck.signal }).then(
    () => undefined,
    (failure) => failure,
  )
  clearInterval(watchdog)
  return { passed: statSync(log).size, error }
}

/** A failure ends its job, so the cases after it get a new one. */
function describeJob(title: string, file: string, names: string[], options: LaunchOptions) {
  describe(title, () => {
    const outcomes = new Map<string, unknown>()
    for (const name of names) {
      test(name, { timeout: 0 }, async ({ task }) => {
        if (!outcomes.has(name)) {
          const selected = task.suite?.tasks.filter(({ mode }) => mode === 'run').map((each) => each.name) ?? names
          const left = selected.slice(selected.indexOf(name))
          const { passed, error } = await runJob(file, left, options)
          for (const each of left.slice(0, passed)) outcomes.set(each, undefined)
          // A job that fails as it ends, over a message never received for one, is charged to its last case.
          if (error) outcomes.set(left[Math.min(passed, left.length - 1)], error)
        }
        if (outcomes.get(name)) throw outcomes.get(name)
      })
    }
  })
}

const files = readdirSync(import.meta.dirname, { recursive: true, encoding: 'utf8' })
  .filter((path) => path.endsWith('.cases.ts'))
  .filter((path) => (process.env.TSMPI_TEST_CASES ?? '').split(',').some((wanted) => path.includes(wanted)))
  .sort()

for (const [fileIndex, path] of files.entries()) {
  const file = join(import.meta.dirname, path)
  const { ranks, cases, mca, engines = ['threads', 'native'] }: CaseFile = await import(file)
  const names = Object.keys(cases)
  const sizes = process.env.TSMPI_TEST_RANKS?.split(',').map(Number) ?? ranks

  describe(path, () => {
    if (engines.includes('threads') && isSelected('threads')) {
      for (const size of sizes) describeJob(`threads, ${size} ranks`, file, names, { ranks: size, mca })
    }
    if (!engines.includes('native')) return
    if (installations.length === 0 && isSelected('native')) {
      test('native', (context) => skipWithout(context, 'MPI', MPI_ADVICE))
    }
    // Each library gets one size, and they take turns at the sizes. The standard ABI is MPICH again, so it gets the cheapest.
    const affordable = sizes.filter((size) => size > 1 && size <= MOST_NATIVE_RANKS)
    for (const [index, { name, env }] of installations.entries()) {
      const size =
        affordable[name.startsWith('abi') ? 0 : (fileIndex + index) % affordable.length] ?? Math.min(...sizes)
      describeJob(`${name}, ${size} ranks`, file, names, { ranks: size, mca, engine: 'native', env })
    }
  })
}
