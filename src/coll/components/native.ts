import type { Context } from '../../engine/engine.ts'
import { declareSetting } from '../../mca/settings.ts'
import { type Call, COLLECTIVES, type Collective } from '../call.ts'
import type { Choice, Chooser, CollComponent } from '../component.ts'

const snakeCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)

const FLAGS = COLLECTIVES.map((collective) => ({
  collective,
  flag: declareSetting(`coll_native_has_fast_${snakeCase(collective)}`, {
    type: 'boolean',
    default: true,
    help: `Call the MPI library's blocking ${collective}; if false, run our own algorithm over its point-to-point`,
  }),
}))

/** Counts have 32 bits in some libraries, and in `allgatherv` every rank can tell that they may not suffice. */
function exceedsCounts({ collective, bytes }: Call): boolean {
  return collective === 'allgatherv' && bytes >= 2 ** 31
}

function library(call: Call, reason: string): Choice {
  const prepare = (context: Context) => (context as Required<Context>).libraryCollective(call)
  return { component: 'native', algorithm: 'library', reason, prepare }
}

/** Calls the MPI library's own collectives. */
export const native: CollComponent = {
  name: 'native',
  priority: 60,
  intergroup: true,
  offer({ context, settings }) {
    if (context?.libraryCollective === undefined) return undefined
    const { closed, flavour } = context.engine
    const remark =
      !closed && flavour === 'openmpi'
        ? '; the job is not closed, so Open MPI itself reads the coll_tuned_* settings'
        : ''
    const choosers: Partial<Record<Collective, Chooser>> = {}
    for (const { collective, flag } of FLAGS) {
      const fast = settings.get(flag)
      choosers[collective] = (call, beneath) => {
        if (!call.blocking) return library(call, "nonblocking and persistent collectives are always the library's")
        if (!fast || (closed && exceedsCounts(call))) return beneath(call)
        return library(call, `${flag.name} is true${remark}`)
      }
    }
    return choosers
  },
}
