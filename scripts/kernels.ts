import { createHash } from 'node:crypto'
import { copyFileSync, existsSync, readFileSync, renameSync } from 'node:fs'

const SOURCE = 'assembly/kernels.ts'
const FLAGS = ['-O3', '--enable', 'simd', '--runtime', 'stub', '--noAssert', '--importMemory']

/** Compiles the SIMD kernels. That takes longer than all the rest of the build, so the result is cached. */
export async function buildKernels(target: string): Promise<void> {
  // A decorator on a function is no TypeScript, so Biome could not read a source that held these.
  const source = readFileSync(SOURCE, 'utf8').replace(/^function /gm, '@inline $&')
  const compiler = readFileSync('node_modules/assemblyscript/package.json')
  const hash = createHash('sha256').update(FLAGS.join(' ')).update(source).update(compiler)
  const cached = `node_modules/.cache/tsmpi/${hash.digest('hex')}.wasm`
  if (!existsSync(cached)) {
    const { main } = await import('assemblyscript/asc')
    const partial = `${cached}.${process.pid}.wasm`
    const { error } = await main([SOURCE, ...FLAGS, '--outFile', partial], {
      stderr: process.stderr,
      readFile: (file) => (file === SOURCE ? source : null),
    })
    if (error) throw error
    renameSync(partial, cached)
  }
  copyFileSync(cached, target)
}
