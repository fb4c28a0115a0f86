import { IN_PLACE, SUM, world } from 'tsmpi'

/** Points one after another, `dimensions` numbers each. */
export interface Points {
  readonly coordinates: Float64Array
  readonly dimensions: number
}

/** Gives the index in `centres` of the nearest one's first coordinate. */
function nearest({ coordinates, dimensions }: Points, point: number, centres: Float64Array): number {
  let best = 0
  let least = Infinity
  for (let centre = 0; centre < centres.length; centre += dimensions) {
    const distance = squaredDistance(coordinates, point, centres, centre, dimensions)
    if (distance < least) {
      least = distance
      best = centre
    }
  }
  return best
}

function squaredDistance(a: Float64Array, i: number, b: Float64Array, j: number, dimensions: number): number {
  let sum = 0
  for (let axis = 0; axis < dimensions; axis++) {
    const difference = a[i + axis] - b[j + axis]
    sum += difference * difference
  }
  return sum
}

/** The sums of the points nearest to each centre, and after them how many points each has. */
export function tally(points: Points, centres: Float64Array): Float64Array {
  const { coordinates, dimensions } = points
  const totals = new Float64Array(centres.length + centres.length / dimensions)
  for (let point = 0; point < coordinates.length; point += dimensions) {
    const centre = nearest(points, point, centres)
    for (let axis = 0; axis < dimensions; axis++) totals[centre + axis] += coordinates[point + axis]
    totals[centres.length + centre / dimensions]++
  }
  return totals
}

/** Moves each centre to the mean of its points. */
export function moved(centres: Float64Array, totals: Float64Array, dimensions: number): Float64Array {
  const counts = totals.subarray(centres.length)
  return centres.map((old, i) => {
    const count = counts[Math.floor(i / dimensions)]
    return count > 0 ? totals[i] / count : old
  })
}

/** One step of Lloyd's algorithm over every rank's points. */
export function improve(points: Points, centres: Float64Array): { centres: Float64Array; counts: Float64Array } {
  const totals = tally(points, centres)
  world.allreduce(IN_PLACE, totals, SUM)
  return { centres: moved(centres, totals, points.dimensions), counts: totals.subarray(centres.length) }
}

/** Takes the first point, then each time the point farthest from those taken: the same on any number of ranks. */
function chooseCentres({ coordinates, dimensions }: Points, k: number): Float64Array {
  const centres = new Float64Array(k * dimensions)
  const distances = new Float64Array(coordinates.length / dimensions).fill(Infinity)
  for (let centre = 0; centre < centres.length; centre += dimensions) {
    let farthest = 0
    for (let i = 1; i < distances.length; i++) if (distances[i] > distances[farthest]) farthest = i
    const point = coordinates.slice(farthest * dimensions, (farthest + 1) * dimensions)
    const mine = { distance: distances[farthest] ?? 0, point }
    const best = world.values.allreduce(mine, (a, b) => (b.distance > a.distance ? b : a))
    if (best.distance === 0) throw new Error(`There are fewer than ${k} different points`)
    centres.set(best.point, centre)
    for (let i = 0; i < distances.length; i++) {
      distances[i] = Math.min(distances[i], squaredDistance(coordinates, i * dimensions, centres, centre, dimensions))
    }
  }
  return centres
}

export interface Cluster {
  readonly centre: number[]
  readonly count: number
}

/** Clusters the points of all ranks, until no centre moves or 100 steps have passed. */
export function cluster(points: Points, k: number): Cluster[] {
  let previous = chooseCentres(points, k)
  for (let step = 1; ; step++) {
    const { centres, counts } = improve(points, previous)
    // An allreduce gives every rank the same bits, so all leave the loop together.
    if (step === 100 || centres.every((coordinate, i) => coordinate === previous[i])) {
      const { dimensions } = points
      return Array.from(counts, (count, i) => ({
        centre: [...centres.subarray(i * dimensions, (i + 1) * dimensions)],
        count,
      }))
    }
    previous = centres
  }
}
