/** A reduction operation. */
export class Op {
  /** @internal Below 32 and the same on every rank; all user operations share one. */
  readonly id: number
  readonly name: string
  readonly commutative: boolean

  /** @internal */
  constructor(id: number, name: string, commutative: boolean) {
    this.id = id
    this.name = name
    this.commutative = commutative
  }
}

export const SUM: Op = new Op(1, 'SUM', true)
