import type { SettingValue } from '../mca/settings.ts'

/** How to start the ranks of `launch` or `createPool`. */
export interface JobOptions {
  /** How many ranks. The default is the cores available. */
  readonly ranks?: number
  /** The default is `'threads'`, or `'native'` with `host` or `hostfile`. */
  readonly engine?: 'threads' | 'native'
  /** Settings by name, as `--mca` gives them. */
  readonly mca?: Readonly<Record<string, SettingValue>>
  /** Paths of files of settings, as `--tune` gives them. */
  readonly tune?: readonly string[]
  /** The path of a file that `tsmpi tune` saved. */
  readonly model?: string
  /** Variables to add to the ranks' environment. `undefined` removes one. */
  readonly env?: Readonly<Record<string, string | undefined>>
  /** What ranks find in `process.argv.slice(2)`. */
  readonly args?: readonly string[]
  /** Modules that each rank imports before the program. */
  readonly tools?: readonly (string | URL)[]
  /** Runs the slower checks of `tsmpi run --check`. */
  readonly check?: boolean
  /** The hosts for `mpirun`, such as `'a:4,b:4'`. */
  readonly host?: string
  /** The path of a file of hosts for `mpirun`. */
  readonly hostfile?: string
  /** Lets `mpirun` start more ranks than there are slots. Threads always may. */
  readonly oversubscribe?: boolean
  /** Ends the job, and rejects with the signal's reason. */
  readonly signal?: AbortSignal
}
