import { execFileSync, spawnSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { existsSync, mkdirSync, readFileSync } from 'node:fs'
import { availableParallelism } from 'node:os'
import { delimiter, join } from 'node:path'
import { OUT, PEERS } from './paths.ts'

export type Family = 'Open MPI' | 'MPICH'

export interface Installation {
  readonly family: Family
  readonly version: string
  readonly bin: string
}

const VERSION_PATTERNS: Record<Family, RegExp> = {
  'Open MPI': /\(Open MPI\) (\S+)/,
  MPICH: /HYDRA.*\s+Version:\s+(\S+)/,
}

let found: Installation[] | undefined

/** The first of each family among the prefixes of $TSMPI_TEST_MPI, then on the PATH. */
export function installations(): Installation[] {
  if (found) return found
  found = []
  const prefixes = process.env.TSMPI_TEST_MPI?.split(delimiter) ?? []
  for (const bin of [...prefixes.map((prefix) => join(prefix, 'bin')), ...(process.env.PATH ?? '').split(delimiter)]) {
    if (!existsSync(join(bin, 'mpirun'))) continue
    const { stdout } = spawnSync(join(bin, 'mpirun'), ['--version'], { encoding: 'utf8' })
    for (const family of Object.keys(VERSION_PATTERNS) as Family[]) {
      const version = VERSION_PATTERNS[family].exec(stdout)?.[1]
      if (version && !found.some((other) => other.family === family)) found.push({ family, version, bin })
    }
  }
  return found
}

/** Puts an installation first on the PATH, and keeps its traffic in this machine's memory. */
export function environmentOf({ bin, version }: Installation, ranks: number): Record<string, string> {
  return {
    PATH: `${bin}${delimiter}${process.env.PATH}`,
    OMPI_ALLOW_RUN_AS_ROOT: '1',
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: '1',
    OMPI_MCA_pml: 'ob1',
    OMPI_MCA_btl: version.startsWith('4.') ? 'self,vader' : 'self,sm',
    UCX_TLS: 'self,sm',
    // Only where it is needed, since it also stops Open MPI from binding ranks to cores.
    ...(ranks > availableParallelism() && {
      OMPI_MCA_rmaps_base_oversubscribe: '1',
      PRTE_MCA_rmaps_default_mapping_policy: ':oversubscribe',
    }),
  }
}

/** Builds bench/peers/NAME.c unless it is built already. Gives the program, or `undefined` without a compiler. */
export function compile(name: string, { bin }: Installation): string | undefined {
  const compiler = join(bin, 'mpicc')
  if (!existsSync(compiler)) return undefined
  const source = join(PEERS, `${name}.c`)
  const digest = createHash('sha1')
    .update(bin)
    .update(readFileSync(source))
    .update(readFileSync(join(PEERS, 'peer.h')))
  const program = join(OUT, 'bin', `${name}-${digest.digest('hex').slice(0, 12)}`)
  if (!existsSync(program)) {
    mkdirSync(join(OUT, 'bin'), { recursive: true })
    // conda's wrappers name a compiler that conda does not install with them.
    const env = { OMPI_CC: 'cc', MPICH_CC: 'cc', ...process.env }
    const flags = ['-O3', '-march=native', `-Wl,-rpath,${join(bin, '..', 'lib')}`]
    execFileSync(compiler, [...flags, source, '-o', program, '-lm'], { env })
  }
  return program
}
