import { createHash } from 'node:crypto'
import { copyFileSync, existsSync, readFileSync, renameSync } from 'node:fs'

const SOURCE = 'assembly/kernels.ts'
const FLAGS = ['-O3', '--enable', 'simd', '--runtime', 'stub', '--noAssert', '--importMemory']

/** Compiles the SIMD kernels. That takes longer than all the rest of the build, so the result is cached. */
export async function buildKernels(target: string): Promise<void> {
  const hash = createHash('sha256').update(FLAGS.join(' '))
  for (const input of [SOURCE, 'node_modules/assemblyscript/package.json']) hash.update(readFileSync(input))
  const cached = `node_modules/.cache/tsmpi/${hash.digest('hex')}.wasm`
  if (!existsSync(cached)) {
    const { main } = await import('assemblyscript/asc')
    const partial = `${cached}.${process.pid}.wasm`
    const { error } = await main([SOURCE, ...FLAGS, '--outFile', partial], { stderr: process.stderr })
    if (error) throw error
    renameSync(partial, cached)
  }
  copyFileSync(cached, target)
}
