import { join } from 'node:path'

export const ROOT = join(import.meta.dirname, '..', '..')
export const CLI = join(ROOT, 'dist', 'cli.cjs')
export const SUITES = join(ROOT, 'bench', 'suites')
export const PEERS = join(ROOT, 'bench', 'peers')
export const OUT = join(ROOT, 'bench', 'out')
