// What tsmpi knows of the settings and components that Open MPI has.

const FRAMEWORKS = `accelerator allocator backtrace bml btl compress crs dl dss errmgr ess event fbtl fcoll filem fs gds
  grpcomm hook hwloc if installdirs io iof mca memchecker memcpy memory mpi mpool mtl odls ompi oob opal orte osc oshmem
  part patcher plm pmix pml prte psec pstat ptl ras rcache reachable regx rmaps rml routed rtc schizo sharedfp shmem
  smsc spml sshmem state threads timer topo vprotocol`.split(/\s+/)

/** Components of the two frameworks that tsmpi has too, and which only Open MPI has. */
export const OPEN_MPI_ONLY_COMPONENTS: Readonly<Record<string, readonly string[]>> = {
  coll: 'accelerator acoll adapt cuda fca ftagree han hcoll libnbc ml monitoring portals4 ucc xhc'.split(' '),
  op: ['aarch64', 'avx', 'riscv64'],
}

/** Components that mean the same to both. */
export const SHARED_COMPONENTS: readonly string[] = ['basic', 'inter', 'self', 'sync', 'tuned']

/** Open MPI's settings for components that both have. */
const SHARED_COMPONENT_SETTING = new RegExp(
  `^(${[
    '(coll|op)_(base|inter|tuned)_verbose',
    `coll_(${SHARED_COMPONENTS.join('|')})_priority`,
    'coll_basic_crossover',
    'coll_sync_barrier_(before|after)',
    'coll_sm_(control_size|fragment_size|comm_in_use_flags|comm_num_segments|tree_degree|info_num_procs)',
    'coll_tuned_(use_dynamic_rules|dynamic_rules_filename|init_(tree|chain)_fanout)',
    'coll_tuned_(alltoall|scatter)_((small|intermediate|large)_msg|min_procs)',
    'coll_tuned_(allgatherv?|allreduce|alltoallv?|barrier|bcast|(ex)?scan|gather|reduce(_scatter(_block)?)?|scatter)' +
      '_algorithm(_(segmentsize|(tree|chain)_fanout|max_requests|knomial_radix))?',
  ].join('|')})$`,
)

/** Whether a setting is Open MPI's by its name: it has that framework or component, or this very setting. */
export function isOpenMpiSetting(name: string): boolean {
  const [framework, component] = name.split('_')
  if (!Object.hasOwn(OPEN_MPI_ONLY_COMPONENTS, framework)) return FRAMEWORKS.includes(framework)
  return OPEN_MPI_ONLY_COMPONENTS[framework].includes(component) || SHARED_COMPONENT_SETTING.test(name)
}
