import { range } from '../../numbers.ts'
import { answered, bind, byReference, check, created, type Handle, MPI, OUT, OUT_INT } from './libmpi.ts'

const commGroup = bind('Comm_group', 'hp')
const commRemoteGroup = bind('Comm_remote_group', 'hp')
const groupSize = bind('Group_size', 'hp')
const groupTranslate = bind('Group_translate_ranks', 'hip hp')
const groupInclude = bind('Group_incl', 'hip p')
const groupFree = bind('Group_free', 'p')

/** A communicator's local group, which the caller frees. */
export function groupOf(comm: Handle): Handle {
  return created(commGroup(comm, OUT))
}

/** The same for the remote group of an intercommunicator. */
export function remoteGroupOf(comm: Handle): Handle {
  return created(commRemoteGroup(comm, OUT))
}

export function freeGroup(group: Handle): void {
  check(groupFree(byReference(group)))
}

const WORLD_GROUP = groupOf(MPI.COMM_WORLD)

/** A group that the caller frees, unless it is empty. */
export function groupOfWorldRanks(ranks: readonly number[]): Handle {
  return created(groupInclude(WORLD_GROUP, ranks.length, Int32Array.from(ranks), OUT))
}

/** The world rank of each member of a group, which this frees. */
export function worldRanks(group: Handle): readonly number[] {
  const size = answered(groupSize(group, OUT_INT))
  const ranks = Int32Array.from(range(size))
  const translated = new Int32Array(size)
  check(groupTranslate(group, size, ranks, WORLD_GROUP, translated))
  freeGroup(group)
  return Array.from(translated)
}
