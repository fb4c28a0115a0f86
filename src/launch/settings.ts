import type { SettingsOptions } from '../mca/job.ts'

/**
 * Checks a job's settings and the files that they name, and gives the variables to add to every rank's environment,
 * on every host. Throws an `InputError` for anything wrong.
 */
export async function settingsEnvironment(options: SettingsOptions): Promise<Record<string, string>> {
  const { mca = {}, tune = [], model, env = process.env } = options
  const inEnvironment = Object.keys(env).some((name) => /^(TSMPI|OMPI)_MCA_/.test(name))
  if (!inEnvironment && Object.keys(mca).length === 0 && tune.length === 0 && model === undefined) return {}
  const { resolveSettings } = await import('./declarations.ts')
  return resolveSettings(options).environment
}
