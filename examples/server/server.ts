// An HTTP server that spreads each request over all cores, and stays responsive meanwhile.
//
//   npx tsx examples/server/server.ts [port]
//   curl 'http://127.0.0.1:8080/primes?below=100000000'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { availableParallelism } from 'node:os'
import { createPool } from 'tsmpi'

const LIMIT = 2e9
const pool = await createPool<number>(new URL('./count-primes.ts', import.meta.url), { ranks: availableParallelism() })

async function answer(target: string): Promise<[status: number, body: object]> {
  const url = URL.parse(target, 'http://127.0.0.1')
  if (url?.pathname !== '/primes') return [404, { error: 'Ask for /primes?below=1000000' }]
  const below = Number(url.searchParams.get('below'))
  if (!Number.isInteger(below) || below < 1 || below > LIMIT) {
    return [400, { error: `"below" must be a whole number from 1 to ${LIMIT}` }]
  }
  try {
    // Jobs queue, and each gives one result a rank. One that fails or is aborted costs only itself.
    const [primes] = await pool.run(below, { signal: AbortSignal.timeout(60_000) })
    return [200, { below, primes }]
  } catch (error) {
    console.error(error)
    return [500, { error: 'The job failed' }]
  }
}

const server = createServer(async (request, response) => {
  const [status, body] = await answer(request.url ?? '')
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body))
})
server.listen(Number(process.argv[2] ?? 8080), '127.0.0.1', () => {
  console.log(`Listening on http://127.0.0.1:${(server.address() as AddressInfo).port}`)
})
process.once('SIGTERM', () => server.close(() => pool.close()))
