import { groupBy } from '../../group-by.ts'
import { delegateTo } from '../algorithms/resolve.ts'
import { inRankOrder, levelsOf, TWO_LEVEL_ALGORITHMS, type TwoLevel } from '../algorithms/two-level.ts'
import type { Chooser, CollComponent } from '../component.ts'
import { policyOf } from './tuned.ts'

/** Within each host, then between hosts, each level by the algorithm that `tuned` would choose for it. */
export const hierarch: CollComponent = {
  name: 'hierarch',
  priority: 35,
  offer(team) {
    const hostOf = team.hosts ?? []
    const hosts = [...groupBy(hostOf.keys(), (rank) => hostOf[rank]).values()]
    if (hosts.length < 2 || hosts.length === team.size) return undefined

    const delegates = {
      within: delegateTo(policyOf(team, 'single-node')),
      between: delegateTo(policyOf(team, 'one-per-node')),
    }
    const chooser =
      (algorithm: TwoLevel): Chooser =>
      (call, beneath) => {
        if (call.reducer?.op.commutative === false && !inRankOrder(hosts)) {
          const choice = beneath(call)
          const why = 'hierarch needs a commutative operation, or consecutive ranks on each host'
          return { ...choice, reason: `${why}; ${choice.reason}` }
        }
        return {
          component: 'hierarch',
          algorithm: 'two_level',
          reason: `the ${team.size} ranks lie on ${hosts.length} hosts, so one rank of each speaks for it`,
          build: (shape, schedule) => algorithm(shape, schedule, levelsOf(hosts, shape, schedule, delegates)),
        }
      }
    return Object.fromEntries(
      Object.entries(TWO_LEVEL_ALGORITHMS).map(([collective, each]) => [collective, chooser(each)]),
    )
  },
}
