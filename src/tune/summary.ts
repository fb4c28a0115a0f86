// Results as rows of text, for the terminal and for the report.

import type { Collective } from '../coll/call.ts'
import { DEFAULT } from '../coll/components/model.ts'
import { openMpiName } from '../coll/rules/rules.ts'
import { counted } from '../words.ts'
import { describePick } from './candidates.ts'
import type { Properties } from './properties.ts'
import type { Model } from './tune.ts'
import { formatBytes } from './units.ts'

export function propertyRows({ engine, library, ranks, hosts, thresholds, ...rest }: Properties): string[][] {
  const size = (bytes: number | 'unknown') => (bytes === 'unknown' ? bytes : formatBytes(bytes))
  return [
    ['engine', library ? `${engine}, over ${library}` : engine],
    ['ranks', String(ranks)],
    ['hosts', hosts.map(({ name, ranks }) => `${name} (${counted(ranks.length, 'rank')})`).join(', ')],
    ['cores', String(rest.cores)],
    ['accelerators', [...new Set(hosts.flatMap(({ accelerators }) => accelerators))].join(', ') || 'none'],
    ['transport', rest.transport],
    ['eager sends up to', size(thresholds.eager)],
    ['shared copies from', size(thresholds.sharedCopy)],
    ['one-sided access', rest.oneSided],
    ['broadcast (hw_bcast)', rest.hw_bcast],
  ]
}

export const CHOICE_HEADINGS = ['ranks', 'collective', 'algorithm by size']

/** The collectives for which a model changes something. */
export function choiceRows({ tunings }: Model): string[][] {
  return tunings.flatMap(({ ranks, bands }) =>
    Object.entries(bands)
      .filter(([, list]) => list.some(({ algorithm }) => algorithm !== DEFAULT))
      .map(([collective, list]) => [
        String(ranks),
        openMpiName(collective as Collective),
        list.map((band) => `${band.from > 0 ? `from ${formatBytes(band.from)} ` : ''}${describePick(band)}`).join('; '),
      ]),
  )
}
