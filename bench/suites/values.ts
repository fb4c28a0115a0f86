import { equal } from 'node:assert/strict'
import { Worker } from 'node:worker_threads'
import { world } from 'tsmpi'
import { mpi4py, plainNode } from '../harness/contestants.ts'
import { MiB, type Suite, type Task, type Work } from '../harness/suite.ts'
import { SAMPLES } from '../works/samples.ts'

const pingpong =
  (kind: string): Work =>
  (size) => {
    const sample = SAMPLES[kind](size)
    const { rank, values } = world
    let received: number
    return {
      step(iteration) {
        if (rank === 1) received = sample.read(values.recv(0, 0))
        values.send(sample.rewrite(iteration), 1 - rank)
        if (rank === 0) received = sample.read(values.recv(1, 0))
      },
      verify: (iteration) => equal(received, iteration),
    }
  }

const postMessage: Work = (size, kind) => {
  const sample = SAMPLES[kind](size)
  const workerData = { module: new URL('../works/echo-worker.ts', import.meta.url).href, kind, size }
  const worker = new Worker(new URL('../works/worker-entry.mjs', import.meta.url), { workerData })
  let onReply: (value: unknown) => void
  let received: number
  worker.on('message', (value) => onReply(value))
  return {
    async step(iteration) {
      worker.postMessage(sample.rewrite(iteration))
      received = sample.read(await new Promise((resolve) => (onReply = resolve)))
    },
    verify: (iteration) => equal(received, iteration),
    close: () => worker.terminate(),
  }
}

const SIZES = { number: 1, object: 1, array: MiB, records: 10_000 }
const isRecords = ({ work }: Task): boolean => work === 'records'
const isSingle = (cell: Task): boolean => !isRecords(cell)

export default {
  title: 'JavaScript values, one way of a ping-pong',
  works: { ...Object.fromEntries(Object.keys(SIZES).map((kind) => [kind, pingpong(kind)])), postMessage },
  cells: Object.entries(SIZES).map(([work, size]) => ({
    work,
    size,
    per: 2,
    peers: [mpi4py('values'), plainNode('postMessage', { work: 'postMessage', variant: work })],
  })),
  targets: [
    { label: 'A number, a small object and a 1 MiB array, against mpi4py', where: isSingle, peer: 'mpi4py', mean: 2 },
    { label: 'The same, against postMessage', where: isSingle, peer: 'postMessage', mean: 10 },
    { label: '10,000 records, against postMessage', where: isRecords, peer: 'postMessage', floor: 1.2 },
    { label: '10,000 records, against mpi4py', where: isRecords, peer: 'mpi4py' },
  ],
  milliseconds: 40,
} satisfies Suite
