import { relax } from '../../examples/heat.ts'
import { tally } from '../../examples/k-means/cluster.ts'

export type PiscinaTask = { relax: Parameters<typeof relax> } | { tally: Parameters<typeof tally> }

export default (task: PiscinaTask): unknown => ('relax' in task ? relax(...task.relax) : tally(...task.tally))
