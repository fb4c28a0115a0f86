import type { Collective } from '../call.ts'

const NAMES: Partial<Record<Collective, string>> = {
  allgather: 'linear bruck recursive_doubling ring neighbor two_proc sparbit direct-messaging',
  allgatherv: 'default bruck ring neighbor two_proc sparbit',
  allreduce: 'basic_linear nonoverlapping recursive_doubling ring segmented_ring rabenseifner allgather_reduce',
  alltoall: 'linear pairwise modified_bruck linear_sync two_proc',
  alltoallv: 'basic_linear pairwise',
  barrier: 'linear double_ring recursive_doubling bruck two_proc tree',
  bcast:
    'basic_linear chain pipeline split_binary_tree binary_tree binomial knomial scatter_allgather scatter_allgather_ring',
  exscan: 'linear recursive_doubling',
  gather: 'basic_linear binomial linear_sync',
  reduce: 'linear chain pipeline binary binomial in-order_binary rabenseifner knomial',
  reduceScatter: 'non-overlapping recursive_halving ring butterfly',
  reduceScatterBlock: 'basic_linear recursive_doubling recursive_halving butterfly',
  scan: 'linear recursive_doubling',
  scatter: 'basic_linear binomial linear_nb',
}

/** A collective's algorithms by Open MPI's id, from 0, `ignore`. Empty if rules do not govern it. */
export function algorithmNames(collective: Collective): readonly string[] {
  return NAMES[collective] ? ['ignore', ...NAMES[collective].split(' ')] : []
}
