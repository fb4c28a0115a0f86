// Prices algorithms on communicators that were never measured.

import type { AlgorithmPick } from '../coll/components/model.ts'
import { isCount, isText, listOf, objectWith, readModelFile } from '../mca/model-file.ts'
import { range } from '../numbers.ts'
import { rankCandidates, type Subject } from './candidates.ts'
import { areCosts } from './cost.ts'
import type { Model } from './tune.ts'

export interface Prediction {
  readonly engine: string
  readonly hosts: number
  /** Says that the times are modelled, and what that assumes. */
  readonly basis: string
  /** Each algorithm with its best parameters, fastest first. */
  readonly ranking: readonly (AlgorithmPick & { readonly modelledSeconds: number })[]
}

/** Without `hostCount`, hosts are filled as they were when the model was measured. */
export function predict(path: string, subject: Subject, size: number, hostCount?: number): Prediction {
  const { engine, costs, placement } = readModelFile<Pick<Model, 'engine' | 'costs' | 'placement'>>(path, {
    engine: isText,
    costs: areCosts,
    placement: objectWith({ hosts: listOf(isCount) }),
  })
  const measuredPerHost = costs.remote ? placement.hosts.filter((host) => host === 0).length : size
  const perHost = hostCount ? Math.ceil(size / hostCount) : Math.min(Math.max(measuredPerHost, 1), size)
  const hosts = range(size).map((rank) => Math.floor(rank / perHost))
  const ranking = rankCandidates(subject, costs, { hosts, cores: perHost })
    .filter(({ pick }, index, all) => index === all.findIndex((other) => other.pick.algorithm === pick.algorithm))
    .map(({ pick, seconds }) => ({ ...pick, modelledSeconds: seconds }))

  const layout = perHost === size ? 'all on one host' : `${perHost} on each host`
  const missing = (perHost < size && !costs.remote) || (perHost > 1 && !costs.local)
  const basis =
    `modelled, not measured, from links timed in a job of ${placement.hosts.length} ranks. It assumes ${size} ranks with ` +
    `a core each, ${layout}, and no congestion${missing ? '; the one kind of link that was timed stands for both' : ''}.`
  return { engine, hosts: Math.ceil(size / perHost), basis, ranking }
}
