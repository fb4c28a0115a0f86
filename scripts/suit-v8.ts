// Rewrites code into forms that V8 runs faster. No export of src/ is ever reassigned, which this relies on.
import { basename } from 'node:path'
import { type ESTree, parseSync, Visitor } from 'rolldown/utils'

/** A chunk that reads another's exports at each use keeps V8 from inlining them, so it reads them once instead. */
function bindImportsOnce(code: string): string {
  let bound = code
  for (const [line, chunk] of code.matchAll(/^const (require_[\w$]+) = require\(.*\);$/gm)) {
    const use = new RegExp(`(?<![\\w$])${chunk.replaceAll('$', '\\$')}\\.([\\w$]+)`, 'g')
    const names = new Set([...code.matchAll(use)].map(([, name]) => name))
    const constants = [...names].map((name) => `const ${chunk}$${name} = ${chunk}.${name};`)
    bound = bound.replace(use, (_, name) => `${chunk}$${name}`).replace(line, () => [line, ...constants].join(' '))
  }
  return bound
}

const EXPORTED_GETTER =
  /^Object\.defineProperty\(exports, ("[\w$]+"), \{\s*enumerable: true,\s*get: function\(\) \{\s*return (.+);\s*\}\s*\}\);$/gm

/** V8 inlines `new` only for a class that is a constant, and keeps a source at one byte a character only if it can. */
export function suitV8(code: string): string {
  return bindImportsOnce(code)
    .replace(EXPORTED_GETTER, 'exports[$1] = $2;')
    .replace(/^var (?=[\w$]+ = class\b)/gm, 'const ')
    .replace(/[\u0100-\uffff]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`)
}

/**
 * Makes the #private members of the hot classes ordinary ones, under names that no other file has. V8
 * fills a private field with `undefined` before its constructor runs, and then checks its type at every read.
 */
export function plainMembers(code: string, file: string): string | null {
  if (!/src.(engine|coll|datatype|op|mpi.(window[a-z-]*|epochs))\b.*\.ts$/.test(file)) return null
  const names: ESTree.PrivateIdentifier[] = []
  new Visitor({ PrivateIdentifier: (name) => names.push(name) }).visit(parseSync(file, code).program)
  const owner = basename(file, '.ts').replaceAll('-', '_')
  return names.reduceRight(
    (text, { start, end, name }) => `${text.slice(0, start)}${name}$${owner}${text.slice(end)}`,
    code,
  )
}
