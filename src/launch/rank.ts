// The life of one rank, on either engine.
import { MpiError } from '../errors.ts'
import { engine } from '../mpi/world.ts'
import { exitFailure, type Failure, thrownFailure } from './failure.ts'
import { loadProgram } from './program.ts'
import { decode, encode, type JobSpec, type Order } from './protocol.ts'

/** A rank's line to its host. */
export interface Link {
  /** Hands in this rank's result. */
  answer(result: Uint8Array): void | Promise<void>
  nextOrder(): Promise<Order>
  /** Ends this rank, once the engine has finished. */
  leave(): never
  /** Ends the job. */
  fail(failure: Failure): never
}

function encodeResult(result: unknown): Uint8Array {
  try {
    return encode(result)
  } catch (error) {
    const advice = 'Return what structuredClone can copy.'
    throw new MpiError('ERR_TYPE', `the program's result cannot be sent: ${(error as Error).message} ${advice}`)
  }
}

async function serve(spec: JobSpec, link: Link): Promise<void> {
  const main = await loadProgram(spec)
  if (spec.mode === 'run') return void (await main?.(undefined))
  if (spec.mode === 'pool') {
    if (!main) throw new MpiError('ERR_ARG', `${spec.program} must export a function by default to serve a pool.`)
    await link.answer(encode(undefined))
  }
  do {
    const order = await link.nextOrder()
    if (order.kind === 'close') process.exit(0)
    await link.answer(encodeResult(await main?.(decode(order.data))))
  } while (spec.mode === 'pool')
}

/** Runs the program, and turns every way that it can end into `link.leave` or `link.fail`. */
export function runRank(spec: JobSpec, link: Link): void {
  const { rank } = engine.world
  let unsettled = true
  let exiting = false

  const fail = (failure: Failure): never => link.fail(failure)
  const failWith = (error: unknown): never => fail(thrownFailure(rank, error))

  function end(): never {
    const code = Number(process.exitCode ?? 0)
    if (code !== 0) fail(exitFailure(rank, 'exited', code))
    try {
      engine.finish()
    } catch (error) {
      failWith(error)
    }
    return link.leave()
  }

  // Node frees a rank's memory straight after its last 'exit' listener, so the rank ends in the emit itself.
  const emit = process.emit.bind(process) as (event: string | symbol, ...args: unknown[]) => boolean
  function exit(code?: number | string | null): never {
    if (code !== undefined) process.exitCode = code ?? 0
    if (exiting) return end()
    exiting = true
    try {
      emit('exit', Number(process.exitCode ?? 0))
    } catch (error) {
      failWith(error)
    }
    return end()
  }
  process.exit = exit
  process.emit = ((event: string, ...args: unknown[]) => {
    if (event !== 'exit') return emit(event, ...args)
    if (unsettled) fail({ status: 1, rank, message: 'the program awaits a promise that nothing is left to settle' })
    return exit()
  }) as typeof process.emit

  process.on('uncaughtExceptionMonitor', (error) => {
    if (process.listenerCount('uncaughtException') === 0) failWith(error)
  })
  engine.abort = (code) => fail(exitFailure(rank, 'aborted the job', code))
  serve(spec, link).then(() => {
    unsettled = false
  }, failWith)
}
