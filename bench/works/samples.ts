import { consume, rewrite } from './touch.ts'

/** A value to send again and again. `read` gives back the iteration that `rewrite` put in. */
export interface Sample<T = unknown> {
  rewrite(iteration: number): T
  read(value: T): number
}

const record = (i: number) => ({ id: i, name: `item ${i}`, score: i + 0.5, active: i % 2 === 0 })

function sample<T>(mine: T, change: (value: T, iteration: number) => unknown, read: (value: T) => number): Sample<T> {
  return {
    rewrite(iteration) {
      change(mine, iteration)
      return mine
    },
    read,
  }
}

export const SAMPLES: Record<string, (size: number) => Sample> = {
  number: () => ({ rewrite: (iteration) => iteration + 0.5, read: (value: number) => value - 0.5 }),
  object: (size) =>
    sample(
      record(size),
      (value, id) => (value.id = id),
      ({ id }) => id,
    ),
  array: (bytes) =>
    sample(
      { name: 'field', data: new Float64Array(bytes / 8) },
      ({ data }, iteration) => rewrite(data, iteration),
      ({ data }) => {
        consume(data)
        return data[0]
      },
    ),
  records: (length) =>
    sample(
      Array.from({ length }, (_, i) => record(i)),
      ([first], id) => (first.id = id),
      ([first]) => first.id,
    ),
}
