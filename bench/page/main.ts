// Writes docs/performance.md and its plots from the results in bench/out/.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { OUT, ROOT, suiteNames } from '../harness/paths.ts'
import { renderPage } from './render.ts'

const resultFile = (suite: string): string => join(OUT, `${suite}.json`)
const measured = suiteNames().filter((suite) => existsSync(resultFile(suite)))
const missing = suiteNames().filter((suite) => !measured.includes(suite))
if (missing.length > 0) console.error(`No results yet for some suites. Run: npm run bench -- ${missing.join(' ')}`)
if (measured.length === 0) process.exit(1)

const files = renderPage(measured.map((suite) => JSON.parse(readFileSync(resultFile(suite), 'utf8'))))
rmSync(join(ROOT, 'docs', 'performance'), { recursive: true, force: true })
mkdirSync(join(ROOT, 'docs', 'performance'))
for (const [path, text] of files) writeFileSync(join(ROOT, 'docs', path), text)
console.log(`Wrote docs/performance.md and ${files.size - 1} plots`)
