// Each program is `[what must be reported, function, ranks = 2]`. The function is given `true` for the wrong program
// and `false` for its correct twin. `UNSEEN` marks a fault that tsmpi is known to miss.
import { world } from 'tsmpi'

export const UNSEEN = null
export const { rank, size } = world
export const other = rank ^ 1
export const doubles = (length = 1) => new Float64Array(length).fill(rank + 1)
/** Too long for any send to finish before its receive. */
export const long = () => doubles(50_000)

/** Runs `body` on a fresh window of four doubles, and frees it. */
export function withWindow(body) {
  const window = world.allocateWindow(Float64Array, 4)
  body(window)
  window.free()
}
