// Node's hooks for `import`. Each only returns what the next gives, so they serve as synchronous ones too.
import { isBuiltin, type LoadHook, type ResolveHook } from 'node:module'
import { dirname } from 'node:path'
import { fileURLToPath } from 'node:url'
import { ask, isTypeScript, type Way } from './questions.ts'

function pathOf(url = ''): string {
  return url.startsWith('file:') ? fileURLToPath(url) : ''
}

/** A TypeScript file's imports follow TypeScript's rules: `paths`, no ending, or `.js` for `.ts`. */
export function locate(specifier: string, importer: string, way: Way, conditions: readonly string[] = []): string {
  if (!isTypeScript(importer) || isBuiltin(specifier) || /^data:|^file:.*[?#]/.test(specifier)) return specifier
  return ask({ way, specifier: pathOf(specifier) || specifier, folder: dirname(importer), conditions }) || specifier
}

export const resolve: ResolveHook = (specifier, context, next) => {
  const conditions = [...context.conditions]
  if (!conditions.includes('import')) return next(specifier, context)
  return next(locate(specifier, pathOf(context.parentURL), 'import', conditions), context)
}

export const load: LoadHook = (url, context, next) => {
  const file = pathOf(url)
  const wanted = isTypeScript(file) || (file.endsWith('.json') && !context.importAttributes?.type)
  if (!wanted || [...(context.conditions ?? [])].includes('require')) return next(url, context)
  return { format: 'module', source: ask({ way: 'import', file }), shortCircuit: true }
}
