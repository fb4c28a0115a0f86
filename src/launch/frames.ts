// How a caller's job talks through mpirun, whose standard streams are all that reaches other hosts. Orders go to rank 0
// on standard input. Answers come back on standard error, which is kept free for them: what a program prints there
// travels on standard output, marked.
import type { Failure } from './failure.ts'
import { decode, encode } from './protocol.ts'

export type Reply =
  | { readonly kind: 'results'; readonly results: Uint8Array[] }
  | { readonly kind: 'failure'; readonly failure: Failure }
  /** Hydra gives up on a job that reads its input too slowly, so rank 0 asks for each frame after the first. */
  | { readonly kind: 'more' }

/** Control characters that no program prints, around a word that none would choose. */
const MARK = '\x1etsmpi\x1f'

/** With its mark, a frame fits in a pipe. */
const FRAME_CHARACTERS = 48 * 1024
const FRAME = new RegExp(`${MARK}(\\d+) (\\d+) ([\\w+/=]*)$`)

/** A message as lines that each say who sent them, and how many characters of it remain from there on. */
export function toFrames(sender: number, message: unknown): string[] {
  const text = Buffer.from(encode(message)).toString('base64')
  return Array.from({ length: Math.ceil(text.length / FRAME_CHARACTERS) }, (_, index) => {
    const start = index * FRAME_CHARACTERS
    return `${MARK}${sender} ${text.length - start} ${text.slice(start, start + FRAME_CHARACTERS)}\n`
  })
}

/** Puts frames together again. */
export class FrameReader<T> {
  readonly #parts = new Map<string, Buffer[]>()

  /** Gives the message that this line completes, `'partial'`, or `'foreign'` for a line that is no frame. */
  read(line: string): T | 'partial' | 'foreign' {
    const [, sender, remaining, text] = FRAME.exec(line) ?? []
    if (!line.includes(MARK)) return 'foreign'
    if (text?.length !== Math.min(Number(remaining), FRAME_CHARACTERS)) {
      throw new Error("mpirun mixed other output into a rank's message")
    }
    const parts = this.#parts.get(sender) ?? []
    parts.push(Buffer.from(text, 'base64'))
    this.#parts.set(sender, parts)
    if (Number(remaining) > text.length) return 'partial'
    this.#parts.delete(sender)
    return decode<T>(Buffer.concat(parts))
  }
}

/** Standard error's bytes as whole marked lines. A second mark stands for a line that was not ended. */
export function markAsError(bytes: Uint8Array): Uint8Array {
  const text = Buffer.from(bytes).toString('latin1')
  const marked = text.replace(/[^\n]*\n|[^\n]+/g, (line) => MARK + (line.endsWith('\n') ? line : `${line}${MARK}\n`))
  return Buffer.from(marked, 'latin1')
}

/** Splits a line of mpirun's standard output, with its end, into what belongs on each stream. */
export function unmark(line: string): { stdout: string; stderr: string } {
  const [stdout, stderr = ''] = line.split(MARK)
  return { stdout, stderr }
}
