import { parentPort, workerData } from 'node:worker_threads'
import { SAMPLES } from './samples.ts'

const sample = SAMPLES[workerData.kind](workerData.size)
parentPort?.on('message', (value) => parentPort?.postMessage(sample.rewrite(sample.read(value))))
