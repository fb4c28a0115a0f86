import { fileURLToPath } from 'node:url'
import { mca, world } from 'tsmpi'
import { cPeer, tsmpi } from '../harness/contestants.ts'
import { type Cell, KiB, MiB, type Suite, type Target, type Work } from '../harness/suite.ts'
import { collectiveWorks } from '../works/calls/collectives.ts'

/** Open MPI 5 does not have these. */
const NEWER = ['allgather direct-messaging', 'allreduce allgather_reduce', 'reduce knomial']

const algorithms = mca.list().flatMap(({ name: setting, values = [] }) => {
  const work = /^coll_tuned_(\w+)_algorithm$/.exec(setting)?.[1].replace(/_(.)/g, (_, letter) => letter.toUpperCase())
  const all = values.map((label, id) => ({ work: work ?? '', label, id, setting }))
  return all.filter(({ label, id }) => work && id > 0 && !NEWER.includes(`${work} ${label}`))
})

/** One id on every collective that has it, so that a few jobs of Open MPI serve all cells. */
function forcing(wanted: number): Record<string, string> {
  const ids: Record<string, string> = {}
  for (const { setting, id } of algorithms) ids[setting] = id === wanted ? String(id) : (ids[setting] ?? '0')
  return ids
}

function contestants(id: number): Pick<Cell, 'product' | 'peers'> {
  const settings = Object.entries({ ...forcing(id), coll_tuned_use_dynamic_rules: '1' })
  const env = Object.fromEntries(settings.map(([name, value]) => [`OMPI_MCA_${name}`, value]))
  return { product: tsmpi({ variant: String(id) }), peers: [cPeer('Open MPI', 'calls', { env })] }
}

/** The variant is the id to force. */
function forcedWork(work: Work): Work {
  return (size, variant) => {
    world.configure(forcing(Number(variant)))
    return work(size, '')
  }
}

const forced: Cell[] = algorithms.flatMap(({ work, label, id }) =>
  (work === 'barrier' ? [0] : [8, 64 * KiB, 4 * MiB]).map((size) => ({ work, label, size, ...contestants(id) })),
)

const RULED = 'under a rules file'
const rulesFile = fileURLToPath(new URL('../probes/allreduce.rules', import.meta.url))
const ruled: Cell = {
  work: 'allreduce',
  size: 8,
  label: RULED,
  product: tsmpi({ mca: { coll_tuned_dynamic_rules_filename: rulesFile } }),
  peers: [tsmpi({ name: 'no rules file', mca: { coll_tuned_use_dynamic_rules: 1 } })],
}

const asFast = ({ work, label }: (typeof algorithms)[number]): Target => ({
  label: `${work} ${label}`,
  where: (cell) => cell.work === work && cell.label === label,
  mean: 1,
})

export default {
  title: 'Each collective algorithm, against the same one forced in Open MPI',
  works: Object.fromEntries(Object.entries(collectiveWorks).map(([name, work]) => [name, forcedWork(work)])),
  cells: [...forced, ruled],
  targets: [
    ...algorithms.map(asFast),
    { label: 'A rules file adds under 5% to an allreduce of 8 B', where: ({ label }) => label === RULED, floor: 0.95 },
  ],
  rounds: 3,
  milliseconds: 4,
} satisfies Suite
