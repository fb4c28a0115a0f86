import { type ChildProcess, spawn } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { type Failure, signalFailure } from './failure.ts'
import { type Answer, type JobSpec, type Order, specToArguments } from './protocol.ts'

/** How long a host that was told to stop may take to save its ranks' output and end them. */
const GRACE_MILLISECONDS = { threads: 800, native: 10_000 }

/** How a job ended. A failure that the host could not report itself has `crashed`. */
export interface Ending {
  readonly failure?: Failure
  readonly crashed?: boolean
}

/** The caller's handle on a host process. */
export class Job {
  /** Resolves once the host has gone. Never rejects. */
  readonly ended: Promise<Ending>
  /** Called each time that all ranks have answered. */
  onResults: (results: Uint8Array[]) => void = () => {}
  readonly #host: ChildProcess
  readonly #grace: number

  constructor(spec: JobSpec, env: NodeJS.ProcessEnv) {
    const entry = fileURLToPath(new URL('./host.cjs', import.meta.url))
    this.#grace = GRACE_MILLISECONDS[spec.engine]
    this.#host = spawn(process.execPath, [entry, ...specToArguments(spec)], {
      env,
      stdio: [spec.mode === 'run' ? 'inherit' : 'ignore', 'inherit', 'inherit', 'ipc'],
      serialization: 'advanced',
    })
    this.ended = new Promise((resolve) => {
      let reported: Failure | undefined
      const crash = (failure: Failure): void => resolve({ failure, crashed: true })
      this.#host
        .on('message', (answer: Answer) => {
          if (answer.kind === 'results') this.onResults(answer.results)
          else reported = answer.failure
        })
        .on('error', (error) => crash({ status: 1, message: `the job could not start: ${error.message}` }))
        .on('close', (status, signal) => {
          if (reported || status === 0) resolve({ failure: reported })
          else crash(signal ? signalFailure(signal) : { status: status ?? 1, message: `the job ended with status ${status}` })
        })
    })
  }

  order(order: Order): void {
    // A host that cannot be reached has ended, which `ended` reports.
    if (this.#host.connected) this.#host.send(order, () => {})
  }

  stop(signal: NodeJS.Signals = 'SIGTERM'): void {
    this.#host.kill(signal)
    const timer = setTimeout(() => this.#host.kill('SIGKILL'), this.#grace)
    this.ended.then(() => clearTimeout(timer))
  }
}
