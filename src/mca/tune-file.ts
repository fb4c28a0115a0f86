import { InputError, quote } from './input.ts'

/** A setting's value as the user wrote it, and where. */
export interface Given {
  readonly text: string
  readonly source: string
}

export interface TuneFile {
  readonly settings: Map<string, Given>
  /** What `-x` exports: a value, or undefined for the variable's present one. */
  readonly exports: Map<string, string | undefined>
}

const unquote = (text: string): string => text.replace(/"([^"]*)"|'([^']*)'/g, '$1$2')

/** Reads Open MPI's two syntaxes, in any mix: `name = value` lines, and `--mca name value` with `-x VAR[=value]`. */
export function parseTuneFile(text: string, file: string): TuneFile {
  const found: TuneFile = { settings: new Map(), exports: new Map() }
  let commentStart: string | undefined

  for (const [index, whole] of text.split('\n').entries()) {
    const source = `${file}:${index + 1}`
    const words: string[] = []
    // A comment starts only where a word could, so that values may hold `#`, `//` and `/*`.
    for (const [word] of whole.matchAll(/\*\/|(?<!\S)\/\*|(?:"[^"]*"|'[^']*'|(?!\*\/(?!\S))\S)+/g)) {
      if (commentStart) commentStart = word.endsWith('*/') ? undefined : commentStart
      else if (word === '/*') commentStart = source
      else if (word.startsWith('#') || word.startsWith('//')) break
      else words.push(word)
    }
    if (words.some((word) => /^["']/.test(word) && !word.includes(word[0], 1)))
      throw new InputError(`${source}: a quotation mark is never closed`)

    if (words.length > 0 && !words[0].startsWith('-')) {
      const [, name, value] = /^([\w.-]+) ?= ?(.*)$/.exec(words.join(' ')) ?? []
      if (!name)
        throw new InputError(`${source}: expected "name = value" or "--mca name value", not ${quote(whole.trim())}`)
      found.settings.set(name, { text: unquote(value), source })
      continue
    }
    for (let at = 0; at < words.length; ) {
      const flag = words[at++]
      if (/^--?(g|o|prte|pmix)?mca$/.test(flag)) {
        const [name, value] = [words[at++], words[at++]]
        if (value === undefined || /^--?(mca|x)$/.test(value))
          throw new InputError(`${source}: ${flag} needs a name and a value`)
        found.settings.set(unquote(name), { text: unquote(value), source })
      } else if (/^--?x$/.test(flag)) {
        const [, name, value] = /^(\w+)(?:=(.*))?$/.exec(unquote(words[at++] ?? '')) ?? []
        if (!name) throw new InputError(`${source}: ${flag} needs VAR or VAR=value`)
        found.exports.set(name, value)
      } else throw new InputError(`${source}: expected --mca or -x, not ${quote(flag)}`)
    }
  }
  if (commentStart) throw new InputError(`${commentStart}: this /* comment is never closed`)
  return found
}
