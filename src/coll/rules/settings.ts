import { declareSetting, type Setting, type Settings } from '../../mca/settings.ts'
import { readRules } from './read.ts'
import type { Rules } from './rules.ts'

export const useDynamicRules: Setting<boolean> = declareSetting('coll_tuned_use_dynamic_rules', {
  type: 'boolean',
  default: true,
  help: 'Whether a rules file and forced algorithms apply',
})

/** By the entry that named the file, so that naming it again reads it again. */
const loaded = new WeakMap<object, Rules>()

export const rulesFilename: Setting<string> = declareSetting('coll_tuned_dynamic_rules_filename', {
  type: 'path',
  default: '',
  help: "A rules file in any of Open MPI's formats: classic, version 2 or JSON",
  check(settings, warn) {
    if (settings.get(rulesFilename) && !settings.get(useDynamicRules))
      warn(`the rules file is not used, because ${useDynamicRules.name} is 0 (${settings.sourceOf(useDynamicRules)})`)
    for (const warning of rulesOf(settings)?.warnings ?? []) warn(warning)
  },
})

/** The rules file in force, if any. */
export function rulesOf(settings: Settings): Rules | undefined {
  const entry = settings.given.get(rulesFilename.name)
  const file = settings.get(rulesFilename)
  if (!entry || !file || !settings.get(useDynamicRules)) return undefined
  if (!loaded.has(entry)) loaded.set(entry, readRules(file))
  return loaded.get(entry)
}
