// Bundles src/ into dist/. One CommonJS bundle starts a rank several times faster than a tree of modules.
import { chmodSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { build } from 'rolldown'
import { buildKernels } from './kernels.ts'

/** Each becomes dist/NAME.cjs. Code that several use is in one shared file, so a process has one copy of its state. */
const ENTRIES = {
  library: 'src/index.ts',
  native: 'src/engine/native/engine.ts',
  cli: 'src/cli/main.ts',
  laboratory: 'src/tune/laboratory.ts',
  host: 'src/launch/host.ts',
  'native-rank': 'src/launch/native-rank.ts',
  'recording-writer': 'src/cli/recording-writer.ts',
  watchdog: 'src/launch/watchdog.ts',
  'thread-rank': 'src/launch/thread-rank.ts',
  translator: 'src/launch/typescript/translator.ts',
  hooks: 'src/launch/typescript/hooks.ts',
}

const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'))

/**
 * One chunk reaches another's exports through getters, which keeps V8 from inlining across them. No export is ever
 * reassigned, so each chunk reads those that it uses once, into constants.
 */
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

/** V8 inlines `new` only for a class that is a constant, and keeps a source at one byte a character only if it can. */
function suitV8(code: string): string {
  return bindImportsOnce(code)
    .replace(/^var (?=[\w$]+ = class\b)/gm, 'const ')
    .replace(/[\u0100-\uffff]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`)
}

rmSync('dist', { recursive: true, force: true })
const { output } = await build({
  input: ENTRIES,
  platform: 'node',
  plugins: [{ name: 'suit-v8', renderChunk: suitV8 }],
  external: (id) => Object.keys(dependencies).some((name) => id === name || id.startsWith(`${name}/`)),
  output: {
    dir: 'dist',
    format: 'cjs',
    strict: true,
    comments: false,
    entryFileNames: '[name].cjs',
    chunkFileNames: '[name].cjs',
  },
})
chmodSync('dist/cli.cjs', 0o755)

// Whichever copy of the package loads first serves the whole rank, however the others are imported.
const names = output.flatMap((chunk) => (chunk.type === 'chunk' && chunk.name === 'library' ? chunk.exports : []))
const runtime = "globalThis[Symbol.for('tsmpi')] ??="
writeFileSync('dist/index.cjs', `module.exports = ${runtime} require('./library.cjs')\n`)
writeFileSync(
  'dist/index.mjs',
  `import { createRequire } from 'node:module'
export const { ${names.join(', ')} } = ${runtime} createRequire(import.meta.url)('./library.cjs')\n`,
)
writeFileSync(
  'dist/hooks.mjs',
  `import { createRequire } from 'node:module'
export const { resolve, load } = createRequire(import.meta.url)('./hooks.cjs')\n`,
)

await buildKernels('dist/simd.wasm')
