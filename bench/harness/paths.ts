import { readdirSync } from 'node:fs'
import { basename, join } from 'node:path'

export const ROOT = join(import.meta.dirname, '..', '..')
export const CLI = join(ROOT, 'dist', 'cli.cjs')
export const SUITES = join(ROOT, 'bench', 'suites')
export const PEERS = join(ROOT, 'bench', 'peers')
export const OUT = join(ROOT, 'bench', 'out')

/** Where the results of a major version of Node are kept. */
export function resultsFolder(node: string = process.versions.node.split('.')[0]): string {
  return join(OUT, `node-${node}`)
}

export function suiteNames(): string[] {
  return readdirSync(SUITES).map((file) => basename(file, '.ts'))
}
