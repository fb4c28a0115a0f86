import type { Library } from './locate.ts'

/** Steers a library round its faults, through the variables that it reads as it starts. */
export function avoidFaults({ flavour, version }: Library, closed: boolean): void {
  const { env } = process
  if (flavour === 'openmpi') {
    // It gives short runs of integers to the network's atomics, which get logical, bitwise and unsigned operations
    // wrong. Without them, accumulates are atomic only through the lock that the second setting would skip.
    env.OMPI_MCA_osc_rdma_network_max_amo = '0'
    env.OMPI_MCA_osc_rdma_acc_single_intrinsic = '0'
  }
  // For the rest, all ranks must choose alike.
  if (!closed) return
  // On one host, its first choice for allocated windows crashes in a 64-bit swap.
  if (version.startsWith('Open MPI 4')) env.OMPI_MCA_osc_rdma_priority ??= '90'
  if (flavour !== 'openmpi') {
    // Between two groups each rank would choose by its own count, which differs where one side passes bytes.
    env.MPIR_CVAR_GATHER_INTER_ALGORITHM = 'linear'
    env.MPIR_CVAR_SCATTER_INTER_ALGORITHM = 'linear'
    env.MPIR_CVAR_IGATHER_INTER_ALGORITHM = 'sched_long'
    env.MPIR_CVAR_ISCATTER_INTER_ALGORITHM = 'sched_linear'
  }
}
