import { createRequire } from 'node:module'
import { pathToFileURL } from 'node:url'
import type { JobSpec } from './protocol.ts'

export type Main = (data: unknown) => unknown

const load = createRequire(import.meta.url)

/** Imports the tools and then the program, and gives the function that the program exports by default, if any. */
export async function loadProgram({ program, args, tools }: JobSpec): Promise<Main | undefined> {
  // This copy of the package serves the rank, whichever copy the program imports.
  load('./index.cjs')
  process.argv.splice(1, Number.POSITIVE_INFINITY, program, ...args)
  process.setSourceMapsEnabled(true)
  if ([program, ...tools].some((file) => /\.([cm]?ts|[jt]sx)$/.test(file))) {
    load('tsx/cjs/api').register()
    const esm = await import('tsx/esm/api')
    esm.register()
  }
  for (const tool of tools) await import(pathToFileURL(tool).href)
  const exported = (await import(pathToFileURL(program).href)).default
  // CommonJS that was compiled from a module has its default one level down.
  return [exported, exported?.default].find((candidate) => typeof candidate === 'function')
}
