import { readText } from '../../mca/input.ts'
import { Diagnostics } from './diagnostics.ts'
import { readClassic } from './read-classic.ts'
import { readJson } from './read-json.ts'
import type { Rules } from './rules.ts'

/** Reads rules of any format. Throws an `InputError` for whatever Open MPI would discard or misread. */
export function parseRules(text: string, file: string): Rules {
  const diagnostics = new Diagnostics(file)
  const { warnings } = diagnostics
  if (/^\[|^[^#\n]*\{/m.test(text)) return { file, format: 'json', table: readJson(text, diagnostics), warnings }
  return { file, ...readClassic(text, diagnostics), warnings }
}

export function readRules(file: string): Rules {
  return parseRules(readText(file, 'rules file'), file)
}
