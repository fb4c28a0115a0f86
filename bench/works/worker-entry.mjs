// Starts a peer's worker on a TypeScript module. On Node 20 a worker does not inherit `--import tsx`.
import { workerData } from 'node:worker_threads'
import { register } from 'tsx/esm/api'

register()
export default (await import(workerData.module)).default
