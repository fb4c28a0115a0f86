/** A place in a `MatchTable`, under one pattern. */
export class Link<T> {
  readonly owner: T
  readonly context: number
  readonly source: number
  readonly tag: number
  next: Link<T> | undefined = undefined
  /** Circular: the first link's points at the last. */
  previous: Link<T> = this

  constructor(owner: T, context: number, source: number, tag: number) {
    this.owner = owner
    this.context = context
    this.source = source
    this.tag = tag
  }
}

/**
 * First-in, first-out queues by (context, source, tag), with constant time to add, find and remove. A `Map` would
 * need a string or a bigint for each lookup.
 */
export class MatchTable<T> {
  size = 0
  #buckets: (Link<T> | undefined)[] = new Array(64).fill(undefined)

  add(link: Link<T>): void {
    if (++this.size > 2 * this.#buckets.length) {
      const links = [...this]
      this.#buckets = new Array(8 * this.#buckets.length).fill(undefined)
      for (const each of links) this.#append(each)
    }
    this.#append(link)
  }

  remove(link: Link<T>): void {
    const bucket = this.#bucketOf(link.context, link.source, link.tag)
    const first = this.#buckets[bucket] as Link<T>
    ;(link.next ?? first).previous = link.previous
    if (link === first) this.#buckets[bucket] = link.next
    else link.previous.next = link.next
    link.next = undefined
    link.previous = link
    this.size--
  }

  /** The oldest under exactly this pattern: a wildcard is a key like any other. */
  first(context: number, source: number, tag: number): T | undefined {
    for (let link = this.#buckets[this.#bucketOf(context, source, tag)]; link !== undefined; link = link.next) {
      if (link.tag === tag && link.source === source && link.context === context) return link.owner
    }
    return undefined
  }

  *[Symbol.iterator](): Generator<Link<T>> {
    for (const first of this.#buckets) for (let link = first; link !== undefined; link = link.next) yield link
  }

  #append(link: Link<T>): void {
    const bucket = this.#bucketOf(link.context, link.source, link.tag)
    const first = this.#buckets[bucket]
    link.next = undefined
    link.previous = first?.previous ?? link
    if (first === undefined) this.#buckets[bucket] = link
    else first.previous = first.previous.next = link
  }

  #bucketOf(context: number, source: number, tag: number): number {
    const hash = Math.imul(Math.imul(context, 0x9e3779b1) ^ Math.imul(source, 0x85ebca6b) ^ tag, 0xc2b2ae35)
    return (hash ^ (hash >>> 15)) & (this.#buckets.length - 1)
  }
}
