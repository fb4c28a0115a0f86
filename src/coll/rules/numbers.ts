import { parseCInteger, parseSize } from '../../mca/declaration.ts'
import { quote } from '../../mca/input.ts'
import type { Diagnostics } from './diagnostics.ts'

export interface Token {
  /** Infinity for a size that no call can reach. */
  readonly value: number
  readonly line: number
}

/** The integers of a classic file. Open MPI skips all else, which is refused here if it changes a number. */
export function readNumbers(text: string, diagnostics: Diagnostics): Token[] {
  const tokens: Token[] = []
  for (const [index, whole] of text.split('\n').entries()) {
    const line = index + 1
    for (const [word] of whole.split('#', 1)[0].matchAll(/[,;]+|@[a-z_-]+(?![^\s,;])|[^\s,;][^\s,;@]*/gi)) {
      const value = parseCInteger(word)
      if (value < 0) throw diagnostics.error(line, `${quote(word)} is negative`)
      if (value >= 0) {
        if (/^0\d/.test(word) && value > 7) diagnostics.warn(line, `${quote(word)} is octal, and means ${value}`)
        tokens.push({ value: Number.isSafeInteger(value) ? value : Number.POSITIVE_INFINITY, line })
      } else if (/\d|^[kmg](i?b)?$/i.test(word)) {
        const size = parseSize(word)
        const fix = size >= 0 ? `Write ${size}.` : 'Write sizes in plain bytes, and start comments with #.'
        throw diagnostics.error(line, `${quote(word)} is not a whole number, and Open MPI would misread it. ${fix}`)
      } else diagnostics.warn(line, `skipped ${quote(word)}, as Open MPI does`)
    }
  }
  return tokens
}
