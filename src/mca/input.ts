import { readFileSync, statSync } from 'node:fs'
import { MpiError } from '../errors.ts'

/** A wrong command line, setting or file. It ends a job with status 2, and needs no stack trace. */
export class InputError extends MpiError {
  constructor(message: string) {
    super('ERR_ARG', message)
  }
}

/** Told of input that was usable, but perhaps not as its author meant. */
export type Warn = (message: string) => void

/** The largest settings, rules or model file. */
const MAX_FILE_BYTES = 4 * 1024 * 1024

/** The text of a user's file, with every line ending as `\n`. `kind` names it in errors, as in "rules file". */
export function readText(path: string, kind: string): string {
  const refusal = (problem: string) => new InputError(`${kind} ${path} ${problem}`)
  let text: string
  try {
    const stats = statSync(path)
    if (!stats.isFile()) throw refusal('is not a regular file')
    if (stats.size > MAX_FILE_BYTES) throw refusal(`is larger than the limit of ${MAX_FILE_BYTES / 2 ** 20} MiB`)
    text = new TextDecoder().decode(readFileSync(path))
  } catch (error) {
    if (error instanceof InputError) throw error
    const { code, message } = error as NodeJS.ErrnoException
    throw refusal(code === 'ENOENT' ? 'does not exist' : `cannot be read: ${message}`)
  }
  if (text.includes('\0')) throw refusal('is binary or UTF-16. Save it as UTF-8 text.')
  return text.replace(/\r\n?/g, '\n')
}

/** A user's word in a message, shortened and with its control characters visible. */
export function quote(word: string): string {
  return JSON.stringify(word.length > 80 ? `${word.slice(0, 80)}…` : word)
}
