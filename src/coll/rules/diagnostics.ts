import { InputError, quote } from '../../mca/input.ts'
import { nearest } from '../../mca/nearest.ts'
import { ALGORITHMS, findAlgorithm } from '../algorithms/table.ts'
import type { Collective } from '../call.ts'
import { openMpiName } from './rules.ts'

const MAX_WARNINGS = 20
const INT_MAX = 2 ** 31 - 1

/** What is wrong with one rules file, and the checks that its formats share. */
export class Diagnostics {
  readonly warnings: string[] = []
  readonly #file: string

  constructor(file: string) {
    this.#file = file
  }

  error(line: number, problem: string): InputError {
    return new InputError(`${this.#file}:${line}: ${problem}`)
  }

  warn(line: number, problem: string): void {
    if (this.warnings.length < MAX_WARNINGS) this.warnings.push(`${this.#file}:${line}: ${problem}`)
    else this.warnings[MAX_WARNINGS] = `${this.#file}: there are more warnings than these ${MAX_WARNINGS}`
  }

  /** Whether rules can govern this collective. */
  governs(collective: Collective, line: number): boolean {
    const governed = collective in ALGORITHMS
    if (!governed)
      this.warn(line, `skipped the rules for ${openMpiName(collective)}, which has no choice of algorithms`)
    return governed
  }

  /** The id of an algorithm that was given by id or by name. */
  algorithm(collective: Collective, given: number | string, line: number): number {
    const known = ALGORITHMS[collective]
    if (!known || /^(0|ignore)$/i.test(String(given))) return 0
    const found = findAlgorithm(collective, given)
    if (found) return found.id
    const list = known.map(({ id, name }) => `${id} ${name}`).join(', ')
    const guess = nearest(
      String(given),
      known.map(({ name }) => name),
    ).name
    const what = typeof given === 'number' ? `${given}.` : `${quote(given)}. Did you mean ${guess}?`
    throw this.error(line, `${openMpiName(collective)} has no algorithm ${what} It has ${list}.`)
  }

  /** Open MPI keeps an algorithm's parameters in 32 bits. */
  parameter(what: string, value: number, line: number): number {
    if (value > INT_MAX) throw this.error(line, `the ${what} is above the largest possible, ${INT_MAX}`)
    return value
  }
}
