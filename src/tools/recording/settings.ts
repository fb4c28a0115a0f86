import { declareSetting, type Setting } from '../../mca/settings.ts'

export const traceEvents: Setting<number> = declareSetting('trace_max_events', {
  type: 'integer',
  default: 2 ** 18,
  min: 2 ** 10,
  max: 2 ** 24,
  help: 'The calls and messages that --trace keeps, shared evenly among the ranks; the earliest are dropped',
})
