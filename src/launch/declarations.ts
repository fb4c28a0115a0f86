// Loads every module that declares a setting or registers a component, without starting an engine.
import '../op/stack.ts'
import '../coll/component.ts'
import '../coll/rules/settings.ts'

export { resolveSettings } from '../mca/job.ts'
