// Heat spreads from the top edge of a square plate. Each rank holds a band of rows.
//
//   tsmpi run -n 4 examples/heat.ts [rows] [steps]
import { blocks, PROC_NULL, world, wtime } from 'tsmpi'

const HOT = 100
const COLD = 20

/** Sets each point of rows `first` to `end - 1` to the mean of its four neighbours. The side edges stay. */
export function relax(from: Float64Array, to: Float64Array, width: number, first: number, end: number): void {
  for (let row = first; row < end; row++) {
    const rowEnd = (row + 1) * width - 1
    let left = from[row * width]
    let centre = from[row * width + 1]
    for (let i = row * width + 1; i < rowEnd; i++) {
      const right = from[i + 1]
      to[i] = 0.25 * (from[i - width] + from[i + width] + left + right)
      left = centre
      centre = right
    }
  }
}

/** Gives this rank's rows of an n × n plate, each `n + 2` wide with its side edges. */
export function simulate(n: number, steps: number): Float64Array {
  const { rank, size } = world
  const { start, end } = world.range(n)
  const rows = end - start
  const width = n + 2
  // A message to or from PROC_NULL does nothing, so the first and last ranks need no special case.
  const above = rank > 0 ? rank - 1 : PROC_NULL
  const below = rank < size - 1 ? rank + 1 : PROC_NULL

  // Rows 0 and `rows + 1` are the halo: copies of the neighbours' nearest rows, or the plate's edge.
  let now = new Float64Array((rows + 2) * width).fill(COLD)
  if (rank === 0) now.fill(HOT, 0, width)
  let next = now.slice()
  const row = (index: number): Float64Array => now.subarray(index * width, (index + 1) * width)

  for (let step = 0; step < steps; step++) {
    world.sendrecv(row(1), above, row(rows + 1), below)
    world.sendrecv(row(rows), below, row(0), above)
    relax(now, next, width, 1, rows + 1)
    ;[now, next] = [next, now]
  }
  return now.subarray(width, (rows + 1) * width)
}

function draw(plate: Float64Array, n: number): void {
  const shades = ' .:-=+*#%@'
  for (let line = 0; line < 16; line++) {
    const rowStart = Math.floor((line * n) / 16) * (n + 2) + 1
    const temperatures = Array.from({ length: 64 }, (_, column) => plate[rowStart + Math.floor((column * n) / 64)])
    console.log(`|${temperatures.map((t) => shades[Math.round((9 * (t - COLD)) / (HOT - COLD))]).join('')}|`)
  }
}

export default function main(): void {
  const [n = 256, steps = 10_000] = process.argv.slice(2).map(Number)
  if (!Number.isInteger(n) || !Number.isInteger(steps) || n < world.size) {
    throw new Error(`Usage: heat.ts [rows] [steps], as whole numbers, with at least ${world.size} rows`)
  }
  const started = wtime()
  const band = simulate(n, steps)
  const seconds = wtime() - started

  const lengths = world.values.gather(band.length)
  const plate = new Float64Array(lengths ? n * (n + 2) : 0)
  world.gatherv(band, lengths ? blocks(plate, lengths) : null)
  if (world.rank === 0) {
    draw(plate, n)
    console.log(`${n} × ${n} points, ${steps} steps, ${world.size} ranks: ${seconds.toFixed(2)} s`)
  }
}
