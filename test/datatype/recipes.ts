// Random datatypes as plain data, and the standard's definition of each: a type map, listed element by element.
import fc from 'fast-check'
import * as tsmpi from 'tsmpi'

export const BASICS = { INT8: 1, INT16: 2, INT32: 4, FLOAT32: 4, INT64: 8, FLOAT64: 8 }
export type Basic = keyof typeof BASICS

export type Recipe =
  | Basic
  | { form: 'contiguous'; count: number; type: Recipe }
  | { form: 'vector' | 'hvector'; count: number; length: number; stride: number; type: Recipe }
  | { form: 'indexed' | 'hindexed'; blocks: [length: number, place: number][]; type: Recipe }
  | { form: 'indexedBlock' | 'hindexedBlock'; length: number; places: number[]; type: Recipe }
  | { form: 'struct'; fields: { type: Recipe; offset: number; count: number }[] }
  | { form: 'subarray'; dims: [size: number, subsize: number, start: number][]; order: 'C' | 'F'; type: Recipe }
  | { form: 'resized'; lb: number; extent: number; type: Recipe }

/** `tame` ones avoid what MPI libraries disagree on: empty blocks, misaligned data and negative extents. */
export function recipes(tame = false): fc.Arbitrary<Recipe> {
  const count = fc.oneof(
    { weight: 12, arbitrary: fc.integer({ min: 1, max: 4 }) },
    { weight: 1, arbitrary: fc.integer({ min: tame ? 1 : 0, max: 20 }) },
  )
  const items = fc.integer({ min: -6, max: 12 })
  const aligned = items.map((n) => 8 * n)
  const bytes = tame ? aligned : fc.oneof(aligned, fc.integer({ min: -3, max: 40 }))
  const some = <T>(entry: fc.Arbitrary<T>, maxLength = 4) => fc.array(entry, { minLength: 1, maxLength, size: 'max' })
  const dim = fc
    .tuple(count, fc.nat(2), fc.nat(2))
    .map(([subsize, start, rest]) => [subsize + start + rest, subsize, start])
  const basic = fc.constantFrom(...(Object.keys(BASICS) as Basic[]))
  const of = (form: string, fields: object) => fc.record({ form: fc.constant(form), ...fields }) as fc.Arbitrary<Recipe>
  const nested = (depth: number): fc.Arbitrary<Recipe> => {
    if (depth === 0) return basic
    const type = nested(depth - 1)
    return fc.oneof(
      basic,
      of('contiguous', { count, type }),
      of('vector', { count, length: count, stride: items, type }),
      of('hvector', { count, length: count, stride: bytes, type }),
      of('indexed', { blocks: some(fc.tuple(count, items)), type }),
      of('hindexed', { blocks: some(fc.tuple(count, bytes)), type }),
      of('indexedBlock', { length: count, places: some(fc.integer({ min: -40, max: 200 }), 24), type }),
      of('hindexedBlock', { length: count, places: some(bytes), type }),
      of('struct', { fields: some(fc.record({ type, offset: bytes, count })) }),
      of('subarray', { dims: some(dim, 3), order: fc.constantFrom('C', 'F'), type }),
      of('resized', { lb: bytes, extent: tame ? aligned.map((n) => Math.abs(n) + 8) : bytes, type }),
    )
  }
  return fc.oneof(nested(1), nested(2), nested(3), nested(4)).filter(isSmall)
}

export function partsOf(recipe: Recipe): Recipe[] {
  if (typeof recipe === 'string') return []
  return recipe.form === 'struct' ? recipe.fields.map(({ type }) => type) : [recipe.type]
}

function isSmall(recipe: Recipe): boolean {
  if (!partsOf(recipe).every(isSmall)) return false
  const { size, trueExtent, extent, trueLb } = build(recipe)
  return size <= 2000 && Math.max(trueExtent, Math.abs(extent), Math.abs(trueLb)) <= 30_000
}

export function build(recipe: Recipe): tsmpi.Datatype {
  const { Datatype } = tsmpi
  if (typeof recipe === 'string') return { ...tsmpi }[recipe]
  if (recipe.form === 'struct') return Datatype.struct(recipe.fields.map((f) => ({ ...f, type: build(f.type) })))
  const type = build(recipe.type)
  switch (recipe.form) {
    case 'contiguous':
      return Datatype.contiguous(recipe.count, type)
    case 'vector':
    case 'hvector':
      return Datatype[recipe.form](recipe.count, recipe.length, recipe.stride, type)
    case 'indexed':
    case 'hindexed':
      return Datatype[recipe.form](column(recipe.blocks, 0), column(recipe.blocks, 1), type)
    case 'indexedBlock':
    case 'hindexedBlock':
      return Datatype[recipe.form](recipe.length, recipe.places, type)
    case 'subarray': {
      const [sizes, subsizes, starts] = [0, 1, 2].map((i) => column(recipe.dims, i))
      return Datatype.subarray({ sizes, subsizes, starts, order: recipe.order }, type)
    }
    case 'resized':
      return type.resized(recipe.lb, recipe.extent)
  }
}

export const column = (rows: number[][], index: number) => rows.map((row) => row[index])
export const upTo = (length: number) => Array.from({ length }, (_, i) => i)

export type TypeMap = { type: Basic | 'lb' | 'ub'; at: number }[]

export const dataOf = (map: TypeMap) => map.filter(({ type }) => type in BASICS) as { type: Basic; at: number }[]
const least = (values: number[]) => values.reduce((a, b) => Math.min(a, b), values[0] ?? 0)
const most = (values: number[]) => values.reduce((a, b) => Math.max(a, b), values[0] ?? 0)

/** MPI 4.1, 5.1.6 and 5.1.8. */
export function boundsOf(map: TypeMap) {
  const data = dataOf(map)
  const marked = (marker: string) => map.filter(({ type }) => type === marker).map(({ at }) => at)
  const trueLb = least(data.map(({ at }) => at))
  const trueExtent = most(data.map(({ type, at }) => at + BASICS[type])) - trueLb
  const alignment = most(data.map(({ type }) => BASICS[type])) || 1
  const lb = marked('lb').length > 0 ? least(marked('lb')) : trueLb
  const extent = marked('ub').length > 0 ? most(marked('ub')) - lb : Math.ceil(trueExtent / alignment) * alignment
  return { size: data.reduce((sum, { type }) => sum + BASICS[type], 0), lb, extent, trueLb, trueExtent }
}

export function itemsOf(map: TypeMap, count: number, offset = 0): TypeMap {
  const { extent } = boundsOf(map)
  return upTo(count).flatMap((i) => map.map(({ type, at }) => ({ type, at: at + offset + i * extent })))
}

export function typeMapOf(recipe: Recipe): TypeMap {
  if (typeof recipe === 'string') return [{ type: recipe, at: 0 }]
  if (recipe.form === 'struct')
    return recipe.fields.flatMap((f) => (f.count ? itemsOf(typeMapOf(f.type), f.count, f.offset) : []))
  const map = typeMapOf(recipe.type)
  const unit = recipe.form.startsWith('h') ? 1 : boundsOf(map).extent
  const bounded = (data: TypeMap, lb: number, ub: number): TypeMap => [
    ...dataOf(data),
    { type: 'lb', at: lb },
    { type: 'ub', at: ub },
  ]
  switch (recipe.form) {
    case 'contiguous':
      return itemsOf(map, recipe.count)
    case 'vector':
    case 'hvector':
      return upTo(recipe.count).flatMap((i) => itemsOf(map, recipe.length, i * recipe.stride * unit))
    case 'indexed':
    case 'hindexed':
      return recipe.blocks.flatMap(([length, place]) => itemsOf(map, length, place * unit))
    case 'indexedBlock':
    case 'hindexedBlock':
      return recipe.places.flatMap((place) => itemsOf(map, recipe.length, place * unit))
    case 'subarray': {
      const dims = recipe.order === 'C' ? recipe.dims : recipe.dims.toReversed()
      const cells = dims.reduce(
        (outer, [size, subsize, start]) => outer.flatMap((i) => upTo(subsize).map((j) => i * size + start + j)),
        [0],
      )
      const total = dims.reduce((product, [size]) => product * size, unit)
      return bounded(
        cells.flatMap((cell) => itemsOf(map, 1, cell * unit)),
        0,
        total,
      )
    }
    case 'resized':
      return bounded(map, recipe.lb, recipe.lb + recipe.extent)
  }
}

/** `count` items in an array of bytes that just holds them, and the index of each packed byte. */
export function laidOut(recipe: Recipe, count: number) {
  const places = dataOf(itemsOf(typeMapOf(recipe), count)).flatMap(({ type, at }) =>
    upTo(BASICS[type]).map((i) => at + i),
  )
  const origin = -least(places) || 0
  const indices = places.map((place) => place + origin)
  const length = most(indices) + 1
  const over = (array: Uint8Array) => tsmpi.view(array, build(recipe), count, origin)
  return { indices, origin, length, over, isWritable: new Set(indices).size === indices.length }
}

/** Bytes with no short period, among them NaNs of many payloads. */
export function noise(length: number, seed = 0) {
  return new Uint8Array(length).map((_, i) => (i % 24 > 21 ? 0xff : Math.imul(i + seed + 1, 0x9e3779b1) >>> 24))
}
