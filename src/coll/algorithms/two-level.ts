// Collectives in two levels: within each host, and between one leader from each. Only leaders use the network.
import type { Collective } from '../call.ts'
import { NOTHING, type Piece, type ScheduleBuilder } from '../schedule.ts'
import type { Blocks, Delegate, Shape } from '../shape.ts'
import { linear as gatherBlocks } from './gather.ts'
import { cut } from './pieces.ts'
import { atOnce as scatterBlocks } from './scatter.ts'

/** Runs a collective at one level, with these changes to the shape. It does nothing on a rank outside that level. */
type Level = (collective: Collective, changes?: Partial<Shape>) => void

export interface Levels {
  readonly within: Level
  readonly between: Level
  readonly leads: boolean
  /** The ranks of each host, and which of them is this rank's. */
  readonly hosts: readonly (readonly number[])[]
  readonly host: number
}

export type TwoLevel = (shape: Shape, schedule: ScheduleBuilder, levels: Levels) => void

/** `tuned` has no table for the `v` forms with a root. */
const UNTUNED: Partial<Record<Collective, typeof gatherBlocks>> = { gatherv: gatherBlocks, scatterv: scatterBlocks }

/** The root leads its own host, so that it costs no extra hop. */
export function levelsOf(
  hosts: Levels['hosts'],
  shape: Shape,
  schedule: ScheduleBuilder,
  delegates: { within: Delegate; between: Delegate },
): Levels {
  const { rank, root } = shape
  const host = hosts.findIndex((ranks) => ranks.includes(rank))
  const leaders = hosts.map((ranks) => (ranks.includes(root) ? root : ranks[0]))
  const level =
    (members: readonly number[], top: number, delegate: Delegate): Level =>
    (collective, changes) => {
      if (!members.includes(rank)) return
      const inner = {
        ...shape,
        rank: members.indexOf(rank),
        size: members.length,
        root: members.indexOf(top),
        ...changes,
      }
      const among = schedule.among((member) => members[member])
      ;(UNTUNED[collective] ?? delegate.bind(null, collective))(inner, among)
      schedule.wait()
    }
  return {
    within: level(hosts[host], leaders[host], delegates.within),
    between: level(leaders, root, delegates.between),
    leads: leaders[host] === rank,
    hosts,
    host,
  }
}

/** Whether each host holds one run of ranks, so that going host by host is going in rank order. */
export function inRankOrder(hosts: Levels['hosts']): boolean {
  return hosts.flat().every((rank, position) => rank === position)
}

/** Every rank's block, host by host: the program's own buffer if that is rank order, else scratch memory. */
function byHost({ size, bytes }: Shape, schedule: ScheduleBuilder, { hosts }: Levels, byRank: Blocks) {
  const whole = inRankOrder(hosts) ? byRank(0, size) : schedule.scratch(size * bytes)
  const at = cut(whole, size, 1)
  const starts = [0]
  for (const ranks of hosts) starts.push(starts[starts.length - 1] + ranks.length)
  const ofHost: Blocks = (host, count = 1) => at(starts[host], starts[host + count] - starts[host])
  const pairs = hosts.flat().map((rank, position) => ({ placed: byRank(rank), staged: at(position) }))
  return { whole, ofHost, pairs }
}

function roomForHost({ bytes }: Shape, schedule: ScheduleBuilder, { hosts, host, leads }: Levels): Piece {
  return leads ? schedule.scratch(hosts[host].length * bytes) : NOTHING
}

const blocksOfHost = (piece: Piece, { hosts, host }: Levels): Blocks => cut(piece, hosts[host].length, 1)

export const TWO_LEVEL_ALGORITHMS: Partial<Record<Collective, TwoLevel>> = {
  barrier(_shape, _schedule, { within, between }) {
    within('reduce')
    between('barrier')
    within('bcast')
  },

  bcast(_shape, _schedule, { within, between }) {
    between('bcast')
    within('bcast')
  },

  reduce({ rank, root, bytes, recv }, schedule, { within, between, leads }) {
    const total = rank === root || !leads ? recv : schedule.scratch(bytes)
    within('reduce', { recv: total })
    between('reduce', { send: total, recv: total })
  },

  allreduce({ recv }, _schedule, { within, between }) {
    within('reduce')
    between('allreduce', { send: recv })
    within('bcast', { send: recv })
  },

  gather(shape, schedule, levels) {
    const all = shape.rank === shape.root ? byHost(shape, schedule, levels, shape.recvBlock) : undefined
    const ours = all?.ofHost(levels.host) ?? roomForHost(shape, schedule, levels)
    levels.within('gather', { recv: ours, recvBlock: blocksOfHost(ours, levels) })
    levels.between('gatherv', { send: ours, ...(all && { recv: all.whole, recvBlock: all.ofHost }) })
    for (const { staged, placed } of all?.pairs ?? []) schedule.copy(staged, placed)
  },

  scatter(shape, schedule, levels) {
    const all = shape.rank === shape.root ? byHost(shape, schedule, levels, shape.sendBlock) : undefined
    const ours = all?.ofHost(levels.host) ?? roomForHost(shape, schedule, levels)
    const sendBlock = blocksOfHost(ours, levels)
    for (const { staged, placed } of all?.pairs ?? []) schedule.copy(placed, staged)
    levels.between('scatterv', { recv: ours, ...(all && { send: all.whole, sendBlock: all.ofHost }) })
    // In place, the root's block is already where it belongs, in memory that must not be written.
    const recv =
      all && shape.recv.area === 'send' ? sendBlock(levels.hosts[levels.host].indexOf(shape.rank)) : shape.recv
    levels.within('scatter', { send: ours, sendBlock, recv })
  },

  allgather(shape, schedule, levels) {
    const { whole, ofHost, pairs } = byHost(shape, schedule, levels, shape.recvBlock)
    const ours = ofHost(levels.host)
    levels.within('gather', { recv: ours, recvBlock: blocksOfHost(ours, levels) })
    levels.between('allgatherv', { bytes: whole.bytes, send: ours, recv: whole, recvBlock: ofHost })
    levels.within('bcast', { bytes: whole.bytes, send: whole, recv: whole })
    for (const { staged, placed } of pairs) schedule.copy(staged, placed)
  },
}
