import type { Engine } from '../engine.ts'

const CALLS_PER_PROGRESS = 64

/** A program may spin on a window, waiting for a rank that needs this one's core or messages. */
export class Pace {
  readonly #engine: Engine
  #calls = 0

  constructor(engine: Engine) {
    this.#engine = engine
  }

  /** Counts a call that tells the program something, and so may be spun on. */
  tick(): void {
    if (++this.#calls < CALLS_PER_PROGRESS) return
    this.#calls = 0
    this.#engine.progress()
  }
}
