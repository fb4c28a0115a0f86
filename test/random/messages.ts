// Point-to-point steps. A tag belongs to one sender, so a receive with one wildcard can match only one message.
import assert from 'node:assert/strict'
import { ANY_SOURCE, ANY_TAG, type MpiRequest, PROC_NULL, type Status, startAll } from 'tsmpi'
import { dataOf, type ElementType, TestBuffer, TYPES } from './buffers.ts'
import { range } from './random.ts'
import { type Scene, until } from './scene.ts'
import { valueFor } from './values.ts'

const TAGS_EACH = 3

interface Message {
  source: number
  dest: number
  tag: number
  type: ElementType
  count: number
  salt: number
  isValue: boolean
}

function drawMessages(scene: Scene, oneType?: ElementType): Message[] {
  const { shared, comm } = scene
  const length = shared.pick([1, 3, 10, 30, 150])
  const busy = range(shared.pick([2, 3, comm.size])).map(() => shared.below(comm.size))
  return range(length).map(() => {
    const [source, dest, type] = [shared.pick(busy), shared.pick(busy), oneType ?? shared.pick(TYPES)]
    const tag = source * TAGS_EACH + shared.below(TAGS_EACH)
    return {
      source,
      dest,
      tag,
      type,
      count: scene.count(type, length),
      salt: shared.below(),
      isValue: !oneType && shared.oneIn(6),
    }
  })
}

function started<T>(request: MpiRequest<T>): MpiRequest<T> {
  request.start()
  return request
}

/** Races a cancel against the match, and says whether the cancel won. */
function withdrawn(scene: Scene, request: MpiRequest<unknown>): boolean {
  scene.dawdle()
  request.cancel()
  request.wait()
  return request.cancelled
}

function send(scene: Scene, { dest, tag, type, count, salt, isValue }: Message, mayBlock: boolean): void {
  const { comm, own } = scene
  const blocking = mayBlock && own.oneIn(2)
  scene.dawdle()
  if (isValue) {
    if (blocking) comm.values.send(valueFor(count, salt), dest, tag)
    else scene.defer(comm.values.isend(valueFor(count, salt), dest, tag))
    return
  }
  const data = new TestBuffer(own, type, count).write(dataOf(count, salt))
  const args = [data.buffer, dest, tag] as const
  const reuse = () => data.write(dataOf(count))
  if (blocking) {
    if (!own.oneIn(6) || withdrawn(scene, comm.issend(...args)))
      comm[own.pick(['send', 'send', 'ssend'] as const)](...args)
    reuse()
  } else if (own.oneIn(4)) scene.defer(started(comm.sendInit(...args)), reuse)
  else scene.defer(comm[own.pick(['isend', 'isend', 'issend'] as const)](...args), reuse)
}

function checkStatus(status: Omit<Status, 'count'> | undefined, { source, tag, count, type }: Message): void {
  assert.deepEqual([status?.source, status?.tag, status?.bytes], [source, tag, count * type.datatype.size])
}

/** Receives `message`, which is the first that its source and tag match, and perhaps its source's first. */
function receive(scene: Scene, message: Message, isFirst: boolean): void {
  const { comm, own } = scene
  const { source, tag, type, count, salt } = message
  const pattern = own.pick([
    [source, tag],
    [ANY_SOURCE, tag],
    [source, isFirst ? ANY_TAG : tag],
  ]) as [number, number]
  scene.dawdle()
  if (message.isValue) {
    const value = valueFor(count, salt)
    const request = own.oneIn(2) ? comm.values.irecv(...pattern) : undefined
    if (request) scene.defer(request, () => assert.deepEqual(request.result, value))
    else assert.deepEqual(comm.values.recvWithStatus(...pattern), { value, source, tag })
    return
  }
  const data = new TestBuffer(own, type, count + own.pick([0, 0, 1, 100, 9000])).expect(dataOf(count, salt))
  const args = [data.buffer, ...pattern] as const
  function afterProbe(found: Omit<Status, 'count'>) {
    checkStatus(found, message)
    return comm.recv(data.buffer, found.source, found.tag)
  }
  const outcome = own.pick<() => Status | MpiRequest<Status>>([
    () => comm.recv(...args),
    () => comm.recv(...args),
    () => comm.irecv(...args),
    () => comm.irecv(...args),
    () => started(comm.recvInit(...args)),
    () => afterProbe(comm.probe(...pattern)),
    () => afterProbe(until(() => comm.iprobe(...pattern))),
    () => comm.mprobe(...pattern).recv(data.buffer),
    () => until(() => comm.improbe(...pattern)).irecv(data.buffer),
    () => {
      const request = comm.irecv(...args)
      return withdrawn(scene, request) ? comm.recv(...args) : request.wait()
    },
  ])()
  function check() {
    checkStatus('wait' in outcome ? outcome.result : outcome, message)
    data.check()
  }
  if ('wait' in outcome) scene.defer(outcome, check)
  else check()
}

/** All ranks work through one list of messages, so any call may block. */
export function inOrder(scene: Scene): void {
  const messages = drawMessages(scene)
  scene.note(`${messages.length} messages in order`)
  for (const message of messages) {
    if (message.source === scene.comm.rank) send(scene, message, message.dest !== message.source)
    if (message.dest === scene.comm.rank) receive(scene, message, true)
  }
}

/** Starts all of this rank's sends, and gives the messages on their way to it. */
function sendAll(scene: Scene, messages: Message[], how: string): Message[] {
  scene.note(`${messages.length} messages ${how}`)
  for (const message of messages) if (message.source === scene.comm.rank) send(scene, message, false)
  return messages.filter(({ dest }) => dest === scene.comm.rank)
}

export function outOfOrder(scene: Scene): void {
  const left = sendAll(scene, drawMessages(scene), 'out of order')
  while (left.length > 0) {
    const { source, tag } = scene.own.pick(left)
    const index = left.findIndex((message) => message.tag === tag)
    const isFirst = index === left.findIndex((message) => message.source === source)
    receive(scene, left.splice(index, 1)[0], isFirst)
  }
}

/** With both wildcards, only each sender's own order is known. */
export function fromAnyone(scene: Scene): void {
  const { comm, own } = scene
  const type = scene.shared.pick(TYPES)
  const left = sendAll(scene, drawMessages(scene, type), 'from anyone')
  const room = Math.max(...left.map(({ count }) => count))
  const receives = left.map(() => {
    const data = new TestBuffer(own, type, room)
    return { data, outcome: own.oneIn(2) ? comm.recv(data.buffer) : comm.irecv(data.buffer) }
  })
  for (const { data, outcome } of receives) {
    const status = 'wait' in outcome ? outcome.wait() : outcome
    const [message] = left.splice(
      left.findIndex(({ source }) => source === status.source),
      1,
    )
    checkStatus(status, message)
    data.expect(dataOf(message.count, message.salt)).check()
  }
  comm.barrier()
}

/** Every rank passes data some places on, round a ring or off the end of a line. */
export async function shift(scene: Scene): Promise<void> {
  const { comm, shared, own } = scene
  const [type, by, wraps, salt] = [shared.pick(TYPES), shared.below(comm.size), !shared.oneIn(3), shared.below()]
  const [count, rounds] = [scene.count(type, comm.size), shared.pick([1, 2, 20])]
  const [source, dest] = [comm.rank - by, comm.rank + by].map((rank) =>
    wraps || (rank >= 0 && rank < comm.size) ? (rank + comm.size) % comm.size : PROC_NULL,
  )
  const tag = comm.size * TAGS_EACH
  const how = own.pick(['sendrecv', 'sendrecvReplace', 'startAll'])
  scene.note(`${rounds} × ${how} of ${count} ${type.Array.name}, by ${by}`)
  const sent = new TestBuffer(own, type, count)
  const received = how === 'sendrecvReplace' ? sent : new TestBuffer(own, type, count)
  const requests =
    how === 'startAll' ? [comm.recvInit(received.buffer, source, tag), comm.sendInit(sent.buffer, dest, tag)] : []
  for (let round = 0; round < rounds; round++) {
    sent.write(dataOf(count, salt, round, comm.rank))
    if (source !== PROC_NULL) received.expect(dataOf(count, salt, round, source))
    if (how === 'sendrecv') comm.sendrecv(sent.buffer, dest, received.buffer, source, tag)
    else if (how === 'sendrecvReplace') comm.sendrecvReplace(sent.buffer, dest, source, tag)
    else {
      startAll(requests)
      for (const request of requests) scene.defer(request)
      await scene.settle()
    }
    received.check()
  }
}
