import { createReadStream, statSync } from 'node:fs'
import { createInterface } from 'node:readline'
import { world } from 'tsmpi'
import type { Points } from './cluster.ts'

/** The offset of the first line that begins at or after `offset`. */
async function lineStart(path: string, offset: number): Promise<number> {
  if (offset === 0) return 0
  let position = offset - 1
  for await (const chunk of createReadStream(path, { start: position })) {
    const newline = chunk.indexOf('\n')
    if (newline >= 0) return position + newline + 1
    position += chunk.length
  }
  return position
}

/** A field that is not a number gives NaN. `trim` also drops a byte order mark. */
function numbersOf(line: string): number[] {
  return line.split(',').map((field) => Number(field.replaceAll('"', '').trim() || Number.NaN))
}

/** Reads this rank's share of a CSV file of numbers. No rank reads another's lines. The first may be a header. */
export async function readPoints(path: string): Promise<Points> {
  const share = world.range(statSync(path).size)
  const [start, end] = await Promise.all([lineStart(path, share.start), lineStart(path, share.end)])
  const lines = start < end ? createInterface(createReadStream(path, { start, end: end - 1 })) : []

  let coordinates = new Float64Array(1024)
  let length = 0
  let width = 0
  let mayBeHeader = start === 0
  for await (const line of lines) {
    if (/^[\s,]*$/.test(line)) continue
    const numbers = numbersOf(line)
    const isHeader = mayBeHeader && numbers.every(Number.isNaN)
    mayBeHeader = false
    if (isHeader) continue
    width ||= numbers.length
    if (!numbers.every(Number.isFinite))
      throw new Error(`${path}: not numbers with commas between: ${line.slice(0, 80)}`)
    if (numbers.length !== width) throw new Error(`${path}: lines have both ${width} and ${numbers.length} numbers`)
    if (length + width > coordinates.length) {
      const larger = new Float64Array(2 * (length + width))
      larger.set(coordinates)
      coordinates = larger
    }
    coordinates.set(numbers, length)
    length += width
  }

  const [dimensions, other] = new Set(world.values.allgather(width).filter((count) => count > 0))
  if (!dimensions) throw new Error(`${path}: no lines of numbers with commas between`)
  if (other) throw new Error(`${path}: lines have both ${dimensions} and ${other} numbers`)
  return { coordinates: coordinates.subarray(0, length), dimensions }
}
