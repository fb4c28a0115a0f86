// Prints the resident bytes of a process whose workers have loaded koffi and nothing of tsmpi.
const { once } = require('node:events')
const { isMainThread, parentPort, Worker } = require('node:worker_threads')

if (isMainThread) {
  const workers = Array.from({ length: Number(process.argv[2]) }, () => new Worker(__filename))
  Promise.all(workers.map((worker) => once(worker, 'message'))).then(() => {
    console.log(String(process.memoryUsage.rss()))
    for (const worker of workers) worker.terminate()
  })
} else {
  // A rank imports its program as an ES module, and Node's loader for those is not tsmpi's memory.
  import('koffi').then(() => parentPort.on('message', () => {}).postMessage('loaded'))
}
