// Collectives on an intercommunicator. Data is keyed by ranks of the scene's communicator, from which all choices come.
import { type MpiRequest, PROC_NULL, ROOT, SUM } from 'tsmpi'
import { dataOf, FORMS, type TestBuffer, TYPES } from './buffers.ts'
import { cut } from './collectives.ts'
import { hash, range } from './random.ts'
import type { Scene } from './scene.ts'

const NAMES =
  'bcast gather gatherv scatter scatterv allgather allgatherv alltoall alltoallv alltoallw reduce allreduce'.split(' ')

export async function twoGroups(scene: Scene): Promise<void> {
  const { comm, shared, own } = scene
  const { rank, size } = comm
  if (size === 1) return
  const border = 1 + shared.below(size - 1)
  const groupOf = (member: number) => range(size).filter((each) => each < border === member < border)
  const [mine, others] = [groupOf(rank), groupOf(rank < border ? border : 0)]
  const [half, bridge] = [comm.split(mine[0]), comm.dup()]
  const inter = half.createIntercomm(0, bridge, others[0])
  for (let calls = 6; calls > 0; calls--) {
    const [name, type, root, salt] = [shared.pick(NAMES), shared.pick(TYPES), shared.below(size), shared.below()]
    const method = shared.pick([name, `i${name}`, `${name}Init`])
    const [, family, style] = /(.*?)([vw]?)$/.exec(name) as string[]
    const [most, lopsided] = [scene.count(type, size * size), shared.oneIn(2) && /^all(gather|toall)$/.test(name)]
    scene.note(`${method} of ${most} ${type.Array.name} across ${border}, root ${root}${lopsided ? ', lopsided' : ''}`)
    const personal = family === 'scatter' || family === 'alltoall'
    const rooted = !name.startsWith('all')
    const outward = family === 'bcast' || family === 'scatter'
    const flows = (from: number, to: number) => !rooted || root === (outward ? from : to)
    function blockOf(from: number, to: number) {
      const key = [salt, from, personal ? to : 0]
      const count = style ? [0, most, most >> 1, 1][hash(...key) % 4] : lopsided && from < border ? most >> 1 : most
      return dataOf(count, ...key).map((value) => value % 8)
    }
    const given = others.filter((to) => flows(rank, to)).map((to) => blockOf(rank, to))
    const coming = others.filter((from) => flows(from, rank)).map((from) => blockOf(from, rank))
    const reduces = name.endsWith('reduce')
    const sum = () => [coming.reduce((a, b) => a.map((value, i) => value + b[i]))]
    const sides = [
      { data: personal ? given : given.slice(0, 1), style: personal ? style : '', fill: 'write' },
      { data: reduces && coming.length > 0 ? sum() : coming, style: outward ? '' : style, fill: 'expect' },
    ] as const
    const buffers: TestBuffer[] = []
    const [send, recv] = sides.map(({ data, style, fill }) => {
      if (data.length === 0) return null
      const counts = data.map(({ length }) => length)
      const side = cut(scene, type, counts, style, reduces ? FORMS.numeric : FORMS.any)
      for (const [i, block] of data.entries()) side.owners[i][fill](block, side.starts[i])
      buffers.push(...side.buffers)
      return side.argument
    })
    const args = [
      ...(family === 'bcast' ? [send ?? recv] : [send, recv]),
      ...(reduces ? [SUM] : []),
      ...(rooted ? [rank === root ? ROOT : mine.includes(root) ? PROC_NULL : others.indexOf(root)] : []),
    ]
    const request = Reflect.apply(Reflect.get(inter, method), inter, args) as MpiRequest | undefined
    if (method.endsWith('Init')) request?.start()
    const check = () => buffers.map((buffer) => buffer.check())
    if (request) scene.defer(request, check)
    else check()
    if (own.oneIn(2)) await scene.settle()
  }
  await scene.settle()
  for (const used of [inter, half, bridge]) used.free()
}
