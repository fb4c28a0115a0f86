/** What a `MatchTable` holds: something under one pattern, with room for its place in a queue. */
export interface Entry<T> {
  readonly contextId: number
  readonly source: number
  readonly tag: number
  next: T | undefined
  /** Circular: the first entry's points at the last. */
  previous: T | undefined
}

/**
 * First-in, first-out queues by (context, source, tag), with constant time to add, find and remove. A `Map` would
 * need a string or a bigint for each lookup.
 */
export class MatchTable<T extends Entry<T>> {
  size = 0
  #buckets: (T | undefined)[] = new Array(64).fill(undefined)

  add(entry: T): void {
    if (++this.size > 2 * this.#buckets.length) this.#grow()
    this.#append(entry)
  }

  remove(entry: T): void {
    const bucket = this.#bucketOf(entry.contextId, entry.source, entry.tag)
    const first = this.#buckets[bucket] as T
    const { next, previous } = entry
    ;(next ?? first).previous = previous
    if (entry === first) this.#buckets[bucket] = next
    else (previous as T).next = next
    entry.next = entry.previous = undefined
    this.size--
  }

  /** The oldest under exactly this pattern: a wildcard is a key like any other. */
  first(contextId: number, source: number, tag: number): T | undefined {
    let entry = this.#buckets[this.#bucketOf(contextId, source, tag)]
    while (entry !== undefined && (entry.tag !== tag || entry.source !== source || entry.contextId !== contextId))
      entry = entry.next
    return entry
  }

  entries(): T[] {
    const all: T[] = []
    for (const first of this.#buckets) for (let entry = first; entry !== undefined; entry = entry.next) all.push(entry)
    return all
  }

  #grow(): void {
    const entries = this.entries()
    this.#buckets = new Array(8 * this.#buckets.length).fill(undefined)
    for (const entry of entries) this.#append(entry)
  }

  #append(entry: T): void {
    const bucket = this.#bucketOf(entry.contextId, entry.source, entry.tag)
    const first = this.#buckets[bucket]
    entry.next = undefined
    entry.previous = first === undefined ? entry : first.previous
    if (first === undefined) this.#buckets[bucket] = entry
    else first.previous = (first.previous as T).next = entry
  }

  /** Neighbouring tags get neighbouring buckets, which spares a program with very many of them the cache misses. */
  #bucketOf(contextId: number, source: number, tag: number): number {
    const hash = Math.imul(Math.imul(contextId, 0x9e3779b1) ^ Math.imul(source, 0x85ebca6b) ^ (tag >> 3), 0xc2b2ae35)
    return ((hash ^ (hash >>> 15)) + tag) & (this.#buckets.length - 1)
  }
}
