import { match, ok } from 'node:assert/strict'
import { world } from 'tsmpi'
import { simulate } from '../../examples/heat.ts'
import { ep } from '../../examples/nas/ep.ts'
import { ft } from '../../examples/nas/ft.ts'
import { is } from '../../examples/nas/is.ts'

export const ranks = [1, 4]

export const cases = {
  'EP reaches the published sums'() {
    match(ep('S'), /^sums -3247\.83465\d+, -6958\.40707\d+$/)
  },
  'IS reaches the published ranks, and sorts'() {
    match(is('S'), /^65536 keys in order$/)
  },
  'FT reaches the published checksums'() {
    match(ft('S'), /^checksum 554\.26834119\d+ \+ 493\.25972449\d+i$/)
  },
  'the centre of a settled plate has the mean temperature of its four edges'() {
    const band = simulate(9, 1000)
    const { start, end } = world.range(9)
    if (start <= 4 && 4 < end) ok(Math.abs(band[(4 - start) * 11 + 5] - (100 + 3 * 20) / 4) < 1e-9)
  },
}
