// Writes the type declarations into dist/. They describe the CommonJS runtime, and the ES entry re-exports them, so a
// program that mixes the two sees one set of classes.
import { execSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'

execSync('tsc', { stdio: 'inherit' })
writeFileSync('dist/types/package.json', '{ "type": "commonjs" }\n')
writeFileSync('dist/index.d.mts', "export * from './types/index.js'\n")
