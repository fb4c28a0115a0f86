import { current } from '../errors.ts'
import { declareSetting, jobSettings } from '../mca/settings.ts'

const setting = declareSetting('op_base_verbose', {
  type: 'integer',
  default: 0,
  min: 0,
  help: 'Report devices, and which component does the arithmetic: 1 once for each operation and type, 2 on every call',
})

export function verbosity(): number {
  return jobSettings.get(setting)
}

export function note(line: string): void {
  if (verbosity() > 0) process.stderr.write(`rank ${current.rank}: op: ${line}\n`)
}
