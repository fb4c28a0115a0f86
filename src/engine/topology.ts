/** A grid whose ranks are numbered with the last dimension fastest. */
export interface Grid {
  readonly dims: readonly number[]
  readonly periods: readonly boolean[]
}

/** One rank's neighbours, in the order of their blocks. Beyond the edge of a grid they are `PROC_NULL`. */
export interface Topology {
  readonly sources: readonly number[]
  readonly destinations: readonly number[]
  /** Absent from a graph. */
  readonly grid?: Grid
}
