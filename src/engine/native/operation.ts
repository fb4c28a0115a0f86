import { current, type MpiError } from '../../errors.ts'
import { Completed } from '../operation.ts'
import { bind, byReference, type Handle, handleArray, libraryError, OUT_INT, outInt } from './libmpi.ts'
import { STATUS, STATUS_BYTES, statusSaysCancelled } from './status.ts'

const test = bind('Test', 'aaa')
const testSome = bind('Testsome', 'ip ppp')
const wait = bind('Wait', 'aa')
const cancel = bind('Cancel', 'p')

/** Whatever the library may still be using, so that its memory is not collected. */
const inFlight: NativeOperation[] = []

/** At this many, the sends are tested, which lets go of those that ended and that nobody will wait for. */
const FIRST_SWEEP = 256
let nextSweep = FIRST_SWEEP

/** A request of the library's. Subclasses say what happens when it ends. */
export abstract class NativeOperation extends Completed {
  /** Libraries withdraw only receives. */
  readonly receives: boolean = false
  readonly sends: boolean = false
  readonly #call = current.call
  #request: Handle = 0
  /** Its place in `inFlight`; -1 once it has ended. */
  #index = -1
  #withdrawn = false

  /** Follows `request`, which the library has just started. */
  follow(request: Handle): this {
    if (inFlight.length >= nextSweep) NativeOperation.#sweep()
    this.#request = request
    this.#index = inFlight.push(this) - 1
    return this
  }

  /** One call tests them all, since each call may give the core away. */
  static #sweep(): void {
    const sends = inFlight.filter((operation) => operation.sends)
    if (sends.length > 0) {
      const ended = new Int32Array(sends.length)
      const requests = handleArray(sends.map((send) => send.#request))
      const code = testSome(sends.length, requests, OUT_INT, ended, new Uint8Array(sends.length * STATUS_BYTES))
      for (const index of ended.subarray(0, outInt())) sends[index].#end(code)
    }
    nextSweep = Math.max(FIRST_SWEEP, 2 * inFlight.length)
  }

  override poll(): boolean {
    if (this.#index < 0) return true
    const code = test(byReference(this.#request), OUT_INT, STATUS)
    if (code === 0 && outInt() === 0) return false
    this.#end(code)
    return true
  }

  /** Blocks inside the library. */
  wait(): void {
    if (this.#index >= 0) this.#end(wait(byReference(this.#request), STATUS))
  }

  override cancel(): void {
    if (!this.receives || this.#index < 0 || this.#withdrawn) return
    this.#withdrawn = true
    cancel(byReference(this.#request))
  }

  /** Called once, with the library's error code and its status at `STATUS`. What it throws is the operation's error. */
  protected complete(code: number): void {
    if (code !== 0) throw libraryError(code)
  }

  #end(code: number): void {
    const last = inFlight.pop() as NativeOperation
    if (last !== this) {
      inFlight[this.#index] = last
      last.#index = this.#index
    }
    this.#index = -1
    if (this.#withdrawn && code === 0) this.cancelled = statusSaysCancelled()
    const { call } = current
    current.call = this.#call
    try {
      this.complete(code)
    } catch (error) {
      this.error = error as MpiError
    }
    current.call = call
  }

  /** Withdraws the receives that nothing has matched, of which libraries complain at the end. */
  static withdrawReceives(): void {
    for (const operation of inFlight.filter(({ receives }) => receives)) {
      operation.cancel()
      operation.poll()
    }
  }
}
