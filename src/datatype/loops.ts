// The copier's inner loops. They are compiled for each pair of mappings and each width of unit, because V8 runs them
// three times faster when their arrays are constants.
import { kindOf, specialize, type TypedArray } from './element.ts'
import type { Mapping } from './memory.ts'

/**
 * Indices and lengths are in units. A loop gives false on meeting a NaN in 8-byte units, whose payload a float load
 * may change: the caller then starts again with narrower ones.
 */
export interface Loops {
  /** `count` runs of `length`. */
  strided(to: number, toStride: number, from: number, fromStride: number, count: number, length: number): boolean
  gather: TableLoop
  scatter: TableLoop
}

/**
 * Moves `count` runs, whose offsets from `origin` are listed in bytes from `words[offsets]`, to or from consecutive
 * units at `flat`. Their ends in the packed data are listed from `words[ends]`, and the first starts at `start`.
 */
type TableLoop = (
  words: Float64Array,
  offsets: number,
  ends: number,
  start: number,
  count: number,
  origin: number,
  flat: number,
  single: boolean,
) => boolean

/** By log2 of the unit's bytes. */
const UNIT_KINDS = [Uint8Array, Int16Array, Int32Array, Float64Array].map((Type) => kindOf(new Type(0)))

/** V8 folds the arrays into a loop only if it reads them from the closure before the loop. */
const CONSTANTS = 'const to = target, from = source;'

/** Source that copies a unit at each pair of indices, loading all before it stores any. */
function copyUnits(pairs: readonly (readonly [to: string, from: string])[]): string {
  return `{
    ${pairs.map(([, from], i) => `const v${i} = from[(${from}) | 0];`).join(' ')}
    if (${pairs.map((_, i) => `v${i} !== v${i}`).join(' || ')}) return false;
    ${pairs.map(([to], i) => `to[(${to}) | 0] = v${i};`).join(' ')}
  }`
}

/** Source of a loop over `i` below `count`, unrolled four times. */
function unrolled(count: string, pairAt: (i: string) => readonly [to: string, from: string]): string {
  return `{
    let i = 0;
    for (; i < (${count} & -4); i = (i + 4) | 0) ${copyUnits([0, 1, 2, 3].map((k) => pairAt(`((i + ${k}) | 0)`)))}
    for (; i < ${count}; i++) ${copyUnits([pairAt('i')])}
  }`
}

function tableLoop(shift: number, pair: (flat: string, listed: string) => readonly [string, string]): string {
  const place = (entry: string): string => `((origin + (words[(offsets + ${entry}) | 0] | 0)) >> ${shift})`
  return `(words, offsets, ends, start, count, origin, flat, single) => {
    ${CONSTANTS}
    if (single) ${unrolled('count', (i) => pair(`flat + ${i}`, place(i)))}
    else for (let entry = 0; entry < count; entry++) {
      const end = words[ends + entry] | 0, length = (end - start) >> ${shift}, listed = ${place('entry')};
      ${unrolled('length', (i) => pair(`flat + ${i}`, `listed + ${i}`))}
      flat = (flat + length) | 0;
      start = end;
    }
    return true
  }`
}

function compile(target: Mapping, source: Mapping, shift: number): Loops {
  const code = `(target, source) => {
    return {
      strided: (t, toStride, f, fromStride, count, length) => {
        ${CONSTANTS}
        if (length === 1) ${unrolled('count', (i) => [`t + Math.imul(${i}, toStride)`, `f + Math.imul(${i}, fromStride)`])}
        else for (; count > 0; count--, t = (t + toStride) | 0, f = (f + fromStride) | 0) {
          ${unrolled('length', (i) => [`t + ${i}`, `f + ${i}`])}
        }
        return true
      },
      gather: ${tableLoop(shift, (flat, listed) => [flat, listed])},
      scatter: ${tableLoop(shift, (flat, listed) => [listed, flat])},
    }
  }`
  const make = specialize<(to: TypedArray, from: TypedArray) => Loops>(`${target.id} ${source.id} ${shift}`, code)
  return make(target.views[UNIT_KINDS[shift]], source.views[UNIT_KINDS[shift]])
}

const compiled: Loops[][] = []

/** The loops from one mapping to another, in units of `1 << shift` bytes. */
export function loopsFor(target: Mapping, source: Mapping, shift: number): Loops {
  compiled[target.id] ??= []
  const loops = compiled[target.id]
  loops[4 * source.id + shift] ??= compile(target, source, shift)
  return loops[4 * source.id + shift]
}
