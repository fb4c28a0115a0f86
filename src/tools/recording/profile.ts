// Sums the ranks' recordings. Times are in seconds.
import { Event, Peer, Site } from './format.ts'
import type { Recording } from './read.ts'

export interface Costs {
  calls: number
  /** The calls whose site was told from the calls before them, without reading the stack. */
  inferred: number
  time: number
  waiting: number
  sent: number
  received: number
}

export interface RankProfile extends Costs {
  readonly rank: number
  /** Outside tsmpi. */
  readonly computing: number
  /** The call that it never returned from. */
  readonly unfinished: string | undefined
}

export interface SiteProfile extends Costs {
  readonly call: string
  readonly place: string
  /** For the ranks that came here. */
  readonly byRank: (Costs & { readonly rank: number })[]
}

export interface Flow {
  readonly from: number
  readonly to: number
  readonly bytes: number
}

export interface Profile {
  readonly elapsed: number
  readonly ranks: readonly RankProfile[]
  /** The costliest first. */
  readonly sites: readonly SiteProfile[]
  /** The rank that computes longest, and by what share of the mean it passes the mean. */
  readonly imbalance: { readonly rank: number; readonly excess: number }
  /** The largest first: messages and accesses to windows, and what ranks gave each other in collectives. */
  readonly traffic: { readonly direct: readonly Flow[]; readonly collective: readonly Flow[] }
}

function sum(all: readonly Costs[]): Costs {
  const total = { calls: 0, inferred: 0, time: 0, waiting: 0, sent: 0, received: 0 }
  for (const costs of all) for (const key of Object.keys(total) as (keyof Costs)[]) total[key] += costs[key]
  return total
}

function costsAt({ words, layout, unfinished }: Recording, site: number): Costs {
  const field = (offset: number): number => words[layout.sites + site * Site.WORDS + offset]
  const stuck = unfinished?.[Event.SITE] === site ? unfinished : undefined
  const stuckFor = stuck?.[Event.WAITING] ?? 0
  return {
    calls: field(Site.CALLS) + (stuck ? 1 : 0),
    inferred: field(Site.INFERRED),
    time: (field(Site.TIME) + stuckFor) / 1000,
    waiting: (field(Site.WAITING) + stuckFor) / 1000,
    sent: field(Site.SENT),
    received: field(Site.RECEIVED),
  }
}

function flowsOf(recordings: readonly Recording[], outgoing: number | undefined, incoming: number): Flow[] {
  const between = (rank: number, peer: number, field: number | undefined): number =>
    field === undefined ? 0 : recordings[rank].words[recordings[rank].layout.peers + peer * Peer.WORDS + field]
  return recordings
    .flatMap(({ rank: from }) =>
      recordings
        .map(({ rank: to }) => ({ from, to, bytes: between(from, to, outgoing) + between(to, from, incoming) }))
        .filter(({ bytes }) => bytes > 0),
    )
    .sort((a, b) => b.bytes - a.bytes)
}

export function profileOf(recordings: readonly Recording[]): Profile {
  const sites = new Map<string, Pick<SiteProfile, 'call' | 'place' | 'byRank'>>()
  const ranks = recordings.map((recording): RankProfile => {
    const { rank, end } = recording
    const visited = recording.sites.map((site, index) => {
      const costs = { rank, ...costsAt(recording, index) }
      const key = `${site.call} ${site.place}`
      if (costs.calls > 0)
        sites
          .set(key, sites.get(key) ?? { ...site, byRank: [] })
          .get(key)
          ?.byRank.push(costs)
      return costs
    })
    const total = sum(visited)
    const stuck = recording.unfinished && recording.sites[recording.unfinished[Event.SITE]]
    return {
      rank,
      ...total,
      computing: end / 1000 - total.time,
      unfinished: stuck && `${stuck.call} at ${stuck.place}`,
    }
  })
  const busiest = ranks.reduce((a, b) => (b.computing > a.computing ? b : a))
  const mean = ranks.reduce((total, { computing }) => total + computing, 0) / ranks.length
  return {
    elapsed: Math.max(...recordings.map(({ end }) => end)) / 1000,
    ranks,
    sites: [...sites.values()].map((site) => ({ ...site, ...sum(site.byRank) })).sort((a, b) => b.time - a.time),
    imbalance: { rank: busiest.rank, excess: busiest.computing / mean - 1 },
    traffic: {
      direct: flowsOf(recordings, Peer.PUSHED, Peer.PULLED),
      collective: flowsOf(recordings, undefined, Peer.COLLECTED),
    },
  }
}
