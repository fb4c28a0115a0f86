import koffi from 'koffi'

/** A driver's handles travel as `uint64_t`. */
export type Handle = bigint

type Library = ReturnType<typeof koffi.load>

/** Kept for good: koffi unloads a library that is collected, and a driver has threads running in it. */
const libraries = new Map<string, Library>()

export function loadDriver(path: string): Library {
  const library = libraries.get(path) ?? koffi.load(path)
  libraries.set(path, library)
  return library
}

export function checkStatus(call: string, status: number): void {
  if (status !== 0) throw new Error(`${call} gave status ${status}`)
}

export type Calls<Table, Result = void> = Record<keyof Table, (...args: unknown[]) => Result>

export function mapCalls<Table extends object, Result>(
  table: Table,
  make: (entry: Table[keyof Table], name: string) => (...args: unknown[]) => Result,
): Calls<Table, Result> {
  const calls = Object.entries(table).map(([name, entry]) => [name, make(entry, name)])
  return Object.fromEntries(calls)
}

/** Binds C functions that return a status, from their parameters by name. Each throws unless the status is 0. */
export function bindCalls<Table extends object>(library: Library, prefix: string, table: Table): Calls<Table> {
  return mapCalls(table, (parameters, name) => {
    const call = library.func(`int ${prefix}${name}(${parameters})`)
    return (...args) => checkStatus(prefix + name, call(...args))
  })
}
