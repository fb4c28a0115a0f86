// NAS FT: diffusion solved with three-dimensional Fourier transforms. Between the transforms along y and along z,
// one alltoall with a derived datatype recuts the grid from slabs of z into slabs of y, with no packing loop.
//
//   tsmpi run -n 4 examples/nas/ft.ts [S|W|A]
import { COMPLEX128, Datatype, IN_PLACE, SUM, view, world } from 'tsmpi'
import { Fft } from './fft.ts'
import { type ProblemClass, runKernel } from './kernel.ts'
import { Random } from './random.ts'

const CLASSES = {
  S: { grid: [64, 64, 64], first: [554.6087004964, 484.5363331978], last: [554.2683411902, 493.2597244941] },
  W: { grid: [128, 128, 32], first: [567.3612178944, 529.3246849175], last: [550.4159734538, 523.9212247086] },
  A: { grid: [256, 256, 128], first: [504.6735008193, 511.404790551], last: [509.1487099959, 510.7917842803] },
}
const STEPS = 6

/** The decay along one axis after a time; the three axes' factors multiply. */
function decay(n: number, time: number): Float64Array {
  return Float64Array.from({ length: n }, (_, i) => Math.exp(-4e-6 * Math.PI ** 2 * Math.min(i, n - i) ** 2 * time))
}

function evolve(spectrum: Float64Array, evolved: Float64Array, [alongX, alongY, alongZ]: Float64Array[]): void {
  let i = 0
  for (let z = 0; z < alongZ.length; z++) {
    for (let y = 0; y < alongY.length; y++) {
      const factor = alongZ[z] * alongY[y]
      for (let x = 0; x < alongX.length; x++, i += 2) {
        evolved[i] = spectrum[i] * factor * alongX[x]
        evolved[i + 1] = spectrum[i + 1] * factor * alongX[x]
      }
    }
  }
}

function checksum(slab: Float64Array, [nx, ny, nz]: number[]): Float64Array {
  const { start, end } = world.range(nz)
  const sum = new Float64Array(2)
  for (let j = 1; j <= 1024; j++) {
    const z = (5 * j) % nz
    if (z < start || z >= end) continue
    const i = 2 * (((z - start) * ny + ((3 * j) % ny)) * nx + (j % nx))
    sum[0] += slab[i]
    sum[1] += slab[i + 1]
  }
  world.allreduce(IN_PLACE, sum, SUM)
  return sum.map((part) => part / (nx * ny * nz))
}

function verify(sum: Float64Array, [re, im]: number[]): void {
  const error = Math.hypot(sum[0] - re, sum[1] - im) / Math.hypot(re, im)
  if (!(error <= 1e-12)) throw new Error(`The checksum is ${sum}, not ${[re, im]}`)
}

export function ft(problem: ProblemClass): string {
  const { grid, first, last } = CLASSES[problem]
  const [nx, ny, nz] = grid
  const { rank, size } = world
  if (nz % size !== 0) throw new Error(`The number of ranks must divide ${nz}`)
  const myY = ny / size
  const myZ = nz / size

  const zSlab = new Float64Array(2 * nx * ny * myZ) // [myZ][ny][nx]
  const spectrum = new Float64Array(zSlab.length) // [nz][myY][nx]
  const evolved = new Float64Array(zSlab.length)
  // One rank's rows of each of my planes. The next rank's begin just after the first of those runs.
  const share = Datatype.vector(myZ, myY * nx, ny * nx, COMPLEX128).resized(0, myY * nx * COMPLEX128.size)
  const zSlabByRank = view(zSlab, share, size)

  const transformPlanes = ([alongX, alongY]: Fft[]): void => {
    for (let z = 0; z < myZ; z++) {
      const plane = zSlab.subarray(2 * nx * ny * z)
      alongX.transform(plane, 1, ny, nx)
      alongY.transform(plane, nx, nx, 1)
    }
  }
  const forward = grid.map((n) => new Fft(n, -1))
  const backward = grid.map((n) => new Fft(n, 1))

  new Random(314159265, rank * zSlab.length).fill(zSlab)
  transformPlanes(forward)
  world.alltoall(zSlabByRank, view(spectrum, COMPLEX128))
  forward[2].transform(spectrum, myY * nx, myY * nx, 1)

  const sums: Float64Array[] = []
  for (let time = 1; time <= STEPS; time++) {
    evolve(spectrum, evolved, [
      decay(nx, time),
      decay(ny, time).subarray(rank * myY, (rank + 1) * myY),
      decay(nz, time),
    ])
    backward[2].transform(evolved, myY * nx, myY * nx, 1)
    world.alltoall(view(evolved, COMPLEX128), zSlabByRank)
    transformPlanes(backward)
    sums.push(checksum(zSlab, grid))
  }
  verify(sums[0], first)
  verify(sums[STEPS - 1], last)
  return `checksum ${sums[STEPS - 1].join(' + ')}i`
}

export default (): void => runKernel('FT', ft)
