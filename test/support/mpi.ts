// The MPI installations of this machine, for tests and benchmarks alike.
import { execFileSync } from 'node:child_process'
import { existsSync, realpathSync } from 'node:fs'
import { delimiter, dirname, join } from 'node:path'

export interface Mpi {
  readonly family: 'openmpi' | 'mpich'
  readonly version: string
  readonly mpirun: string
}

function describe(mpirun: string): Mpi {
  const banner = execFileSync(mpirun, ['--version'], { encoding: 'utf8' })
  return {
    family: /HYDRA/.test(banner) ? 'mpich' : 'openmpi',
    version: /\d+\.\d+(\.\d+)?/.exec(banner)?.[0] ?? '',
    mpirun,
  }
}

/** Each launcher with one of these names, once: under the prefixes in $TSMPI_TEST_MPI, then on the PATH. */
export function findMpis(names: readonly string[]): Mpi[] {
  const prefixes = process.env.TSMPI_TEST_MPI?.split(delimiter) ?? []
  const folders = [...prefixes.map((prefix) => join(prefix, 'bin')), ...(process.env.PATH?.split(delimiter) ?? [])]
  const found = folders.flatMap((folder) => names.map((name) => join(folder, name))).filter((path) => existsSync(path))
  return found
    .filter((path, index) => found.findIndex((other) => realpathSync(other) === realpathSync(path)) === index)
    .map(describe)
}

/** Lets any user start a job, and keeps its traffic in this machine's memory. */
export function onThisMachine(version: string): Record<string, string> {
  return {
    OMPI_ALLOW_RUN_AS_ROOT: '1',
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: '1',
    OMPI_MCA_pml: 'ob1',
    OMPI_MCA_btl: version.startsWith('4.') ? 'self,vader' : 'self,sm',
    UCX_TLS: 'self,sm',
    // Without a fast network this component only complains, at every new window.
    ...(version.startsWith('5.') && { OMPI_MCA_osc: '^ucx' }),
  }
}

/** Allows more ranks than cores. It also stops Open MPI from binding ranks to them. */
export const OVERSUBSCRIBED = {
  OMPI_MCA_rmaps_base_oversubscribe: '1',
  PRTE_MCA_rmaps_default_mapping_policy: ':oversubscribe',
}

/** Builds a C program that finds the installation's library when it runs. */
export function runMpicc(mpicc: string, args: readonly string[]): void {
  // conda's wrappers name a compiler that conda does not install with them.
  const env = { OMPI_CC: 'cc', MPICH_CC: 'cc', ...process.env }
  execFileSync(mpicc, [...args, `-Wl,-rpath,${join(dirname(mpicc), '../lib')}`], { env })
}
