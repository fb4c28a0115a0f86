import type { Flow, Profile } from '../tools/recording/profile.ts'
import { formatBytes } from '../tune/units.ts'
import { columns } from './print.ts'
import { inferenceNote, rankTable, siteTable, summaryOf, TRAFFIC_TITLES } from './profile-tables.ts'

const MOST_SITES = 20
/** With more ranks, a list of the largest flows takes the matrix's place. */
const MATRIX_RANKS = 12
const MOST_FLOWS = 12

function trafficText(title: string, flows: readonly Flow[], size: number): string {
  if (size > MATRIX_RANKS) {
    const rows = flows.slice(0, MOST_FLOWS).map(({ from, to, bytes }) => [from, to, formatBytes(bytes)])
    return `${title}: the largest of ${flows.length} flows\n${columns(['from', 'to', 'bytes'], rows)}`
  }
  const rows = Array.from({ length: size }, (_, from) => [String(from), ...new Array<string>(size).fill('-')])
  for (const { from, to, bytes } of flows) rows[from][to + 1] = formatBytes(bytes)
  return `${title}: who sends to whom\n${columns(['from', ...rows.map((_, to) => `to ${to}`)], rows)}`
}

export function profileText(profile: Profile, title: string): string {
  const { sites, traffic, ranks } = profile
  const more = sites.length > MOST_SITES ? [`… and ${sites.length - MOST_SITES} more, which --report lists.`] : []
  return [
    [`\nProfile of ${title}`, ...summaryOf(profile)].join('\n'),
    columns(...rankTable(profile)),
    [columns(...siteTable(sites.slice(0, MOST_SITES))), ...more, ...inferenceNote(profile)].join('\n'),
    ...(['direct', 'collective'] as const)
      .filter((kind) => traffic[kind].length > 0)
      .map((kind) => trafficText(TRAFFIC_TITLES[kind], traffic[kind], ranks.length)),
  ].join('\n\n')
}
