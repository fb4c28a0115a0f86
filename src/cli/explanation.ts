import { type Call, COLLECTIVES, type Collective } from '../coll/call.ts'
import { callFor, hasRoot, isReduction } from '../coll/call-for.ts'
import type { Team } from '../coll/component.ts'
import { explain, schedulesOf } from '../coll/explain.ts'
import { openMpiName } from '../coll/rules/rules.ts'
import { stackComponents } from '../coll/selection.ts'
import { parseSize } from '../mca/declaration.ts'
import { InputError, quote } from '../mca/input.ts'
import type { Settings } from '../mca/settings.ts'
import { modelFile } from '../mca/sources.ts'
import { range } from '../numbers.ts'
import { typeNamed } from '../op/item-type.ts'
import { Op, SUM } from '../op/op.ts'
import { reducerOf } from '../op/reducer.ts'
import { describePick } from '../tune/candidates.ts'
import { predict } from '../tune/predict.ts'
import { formatSeconds } from '../tune/units.ts'
import { counted, runsOf } from '../words.ts'
import { collectiveNamed } from './collective-name.ts'
import type { SettingFlags } from './job-flags.ts'
import { drawRounds } from './picture.ts'
import { columns, print, printJson } from './print.ts'

export interface Flags extends SettingFlags {
  readonly np: number
  readonly bytes: string
  readonly root: string
  readonly type?: string
  readonly nonCommutative?: boolean
  readonly engine?: 'threads' | 'native'
  readonly hosts?: number
  readonly json?: boolean
  readonly tool?: string[]
}

/** Finding the ranks that relay takes every rank's schedule, and a ring's grow with the square of this. */
const MAX_RANKS = 4096

/** Those of neighbourhoods depend on a topology. */
const EXPLAINED = COLLECTIVES.filter((collective) => !collective.startsWith('neighbor'))

/** The call nearest to a message size as rules files count it. Rules see that very size. */
function callOf(collective: Collective, { np: size, type, nonCommutative, ...flags }: Flags): Call {
  const ruleBytes = parseSize(flags.bytes)
  if (!(ruleBytes >= 0)) throw new InputError(`--bytes is ${quote(flags.bytes)}, but must be like 8, 64k or 1m`)
  const root = /^\d+$/.test(flags.root) ? Number(flags.root) : size
  if (root >= size) throw new InputError(`--root is ${quote(flags.root)}, but must be from 0 to ${size - 1}`)
  if (root > 0 && !hasRoot(collective)) throw new InputError(`${collective} has no root. Leave out --root.`)

  const perRank = /^(allgather|alltoall|gather|scatter|(ex)?scan|reduceScatterBlock)$/.test(collective)
  const share = perRank ? Math.ceil(ruleBytes / size) : ruleBytes
  const item = typeNamed(type ?? (share % 8 === 0 ? 'float64' : share % 4 === 0 ? 'float32' : 'uint8'))
  const op = nonCommutative ? Op.create(() => {}) : SUM
  const reducer = item && isReduction(collective) ? reducerOf(op, item) : undefined
  const unit = reducer?.itemBytes ?? 1
  const copies = collective === 'allgatherv' || collective === 'reduceScatterBlock' ? size : 1
  const bytes = collective === 'barrier' ? 0 : Math.ceil(share / unit) * unit * copies
  const call = callFor({ collective, bytes, root, reducer }, size)
  return { ...call, ruleBytes: collective === 'barrier' || collective === 'alltoallv' ? 0 : ruleBytes }
}

function teamOf({ np: size, engine, hosts }: Flags, settings: Settings): Team {
  if (hosts && engine === 'threads') throw new InputError('the threads engine has one host. Leave out --hosts.')
  if (!hosts && engine !== 'native') return { size, settings, sharesMemory: true }
  const hostOf = (rank: number): number => Math.floor(rank / Math.ceil(size / (hosts ?? 1)))
  const library = { isOpenMpi: false, closed: true }
  return { size, settings, sharesMemory: false, hosts: range(size).map(hostOf), library }
}

export function printExplanation(word: string, flags: Flags, settings: Settings): void {
  if (flags.np > MAX_RANKS) throw new InputError(`explain goes up to ${MAX_RANKS} ranks, not ${flags.np}`)
  const call = callOf(collectiveNamed(word, EXPLAINED, 'explain'), flags)
  const model = settings.get(modelFile)
  const modelled = model ? predict(model, call, flags.np, flags.hosts) : undefined
  if (modelled && (flags.engine ?? modelled.engine) !== modelled.engine)
    throw new InputError(`the model ${model} was measured on the ${modelled.engine} engine. Leave out --engine.`)
  const team = teamOf(modelled?.engine === 'native' ? { ...flags, hosts: modelled.hosts } : flags, settings)
  const choice = stackComponents(team)(call)
  const explanation = explain(choice, call, team.size)
  if (flags.json) {
    printJson({ ...explanation, modelled })
    return
  }
  const { component, algorithm, fanout, segmentSize, direct, relays, reason } = explanation
  const scheduleOn = schedulesOf(choice, call, team.size)
  const known = direct || scheduleOn !== undefined
  const facts = {
    call: `${openMpiName(call.collective)} of ${call.ruleBytes} bytes on ${counted(team.size, 'rank')}`,
    component,
    algorithm: [algorithm, fanout && `fan-out ${fanout}`, segmentSize && `segments of ${segmentSize} bytes`]
      .filter(Boolean)
      .join(', '),
    why: reason,
    transfers: direct ? 'direct memory access' : known ? 'point-to-point messages' : "the MPI library's own",
    relays: known ? runsOf(relays).join(', ') || 'none' : 'unknown',
  }
  for (const [name, value] of Object.entries(facts)) print(`${name.padEnd(10)} ${value}`)
  if (modelled?.ranking.length) {
    const rows = modelled.ranking.map((pick) => [describePick(pick), formatSeconds(pick.modelledSeconds)])
    print(`\nThese times are ${modelled.basis}\n\n${columns(['algorithm', 'modelled time'], rows)}`)
  }
  if (scheduleOn) print(`\n${drawRounds(scheduleOn, team.size)}`)
}
