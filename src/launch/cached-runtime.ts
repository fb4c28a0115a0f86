// Every rank loads the same runtime, which takes far longer to compile than to run. So the first one to load it saves
// V8's compiled code beside it, for each later rank of any job.
import { accessSync, constants, existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { cachedDataVersionTag } from 'node:v8'
import { Script } from 'node:vm'

const folder = import.meta.dirname
/** The build wraps it in a function, as Node would. */
const filename = join(folder, 'runtime.js')
const cacheFile = join(folder, `runtime-${cachedDataVersionTag()}.cache`)

function save(script: Script): void {
  const partial = `${cacheFile}-${Math.random()}`
  try {
    accessSync(folder, constants.W_OK)
    writeFileSync(partial, script.createCachedData())
    renameSync(partial, cacheFile)
  } catch {
    // An installation that cannot be written to only starts more slowly.
  }
}

function load(): object {
  const cachedData = existsSync(cacheFile) ? readFileSync(cacheFile) : undefined
  const script = new Script(readFileSync(filename, 'utf8'), { filename, cachedData })
  // By then the functions that start an engine have been compiled too.
  if (!cachedData || script.cachedDataRejected) queueMicrotask(() => save(script))
  const exported = {}
  script.runInThisContext()(exported, createRequire(filename), filename, folder)
  return exported
}

export default load()
