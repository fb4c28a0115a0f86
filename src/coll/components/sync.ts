import { Region } from '../../datatype/region.ts'
import { declareSetting } from '../../mca/settings.ts'
import type { Collective } from '../call.ts'
import { callFor } from '../call-for.ts'
import type { Chooser, CollComponent } from '../component.ts'
import { runnerFor } from '../executor.ts'
import { leftToOpenMpi } from './tuned.ts'

const [before, after] = ['before', 'after'].map((when) =>
  declareSetting(`coll_sync_barrier_${when}`, {
    type: 'integer',
    default: 0,
    min: 0,
    help: `Adds a barrier ${when} every Nth blocking collective in which a rank can run ahead of the others; 0 for none`,
  }),
)

const NO_DATA = new Region()

const UNSYNCHRONIZED: readonly Collective[] = [
  'bcast',
  'exscan',
  'gather',
  'gatherv',
  'reduce',
  'reduceScatter',
  'scan',
  'scatter',
  'scatterv',
]

/** Bounds how far a rank can run ahead, and so how many early messages pile up at the others. */
export const sync: CollComponent = {
  name: 'sync',
  priority: 70,
  offer(team) {
    const [everyBefore, everyAfter] = [before, after].map((setting) =>
      leftToOpenMpi(team, setting) ? 0 : team.settings.get(setting),
    )
    if (everyBefore === 0 && everyAfter === 0) return undefined
    const when = [everyBefore && `before 1 call in ${everyBefore}`, everyAfter && `after 1 call in ${everyAfter}`]
    const barrierCall = callFor({ collective: 'barrier', bytes: 0 }, team.size)
    let calls = 0

    const chooser: Chooser = (call, beneath) => {
      const choice = beneath(call)
      if (!call.blocking) return choice
      return {
        ...choice,
        component: 'sync',
        reason: `a barrier ${when.filter(Boolean).join(' and ')}, around ${choice.component}: ${choice.reason}`,
        prepare(context) {
          const collective = runnerFor(choice, call, context)
          const barrier = runnerFor(beneath(barrierCall), barrierCall, context)
          return {
            run(send, recv, tag) {
              const number = ++calls
              if (number % everyBefore === 0) barrier.run(NO_DATA, NO_DATA, tag)
              collective.run(send, recv, tag)
              if (number % everyAfter === 0) barrier.run(NO_DATA, NO_DATA, tag)
            },
          }
        },
      }
    }
    return Object.fromEntries(UNSYNCHRONIZED.map((collective) => [collective, chooser]))
  },
}
