import type { MpiError } from '../errors.ts'
import { ANY_SOURCE, ANY_TAG, type Need, type Operation } from './engine.ts'

/** An operation that is complete from the start, and the base of those that take time. */
export class Completed implements Operation {
  source: number = ANY_SOURCE
  tag: number = ANY_TAG
  bytes = 0
  error: MpiError | undefined = undefined
  cancelled = false

  poll(): boolean {
    return true
  }

  needs(): Need[] {
    return []
  }

  cancel(): void {}
}

export const COMPLETED: Operation = new Completed()
