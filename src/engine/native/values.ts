// A value is one message of unknown size, on the program's own communicator and tag. A second message for its tail
// could be taken by any wildcard receive, and polling for it would stall while the rank blocks in the library.

import { copy, Region } from '../../datatype/region.ts'
import { callError, type MpiError } from '../../errors.ts'
import { ceilPowerOfTwo } from '../../numbers.ts'
import type { Operation, Parcel, Reader } from '../engine.ts'
import { bufferAsValue } from '../faults.ts'
import { isMarked } from '../mark.ts'
import { Completed } from '../operation.ts'
import { contiguousType } from './datatypes.ts'
import { bind, byReference, check, created, errorCodeOf, type Handle, MPI, OUT } from './libmpi.ts'
import { NativeOperation } from './operation.ts'
import { endAfterOverrun, OVERRUNS } from './overrun.ts'
import { BLOCK_BYTES, reserve, unreserve } from './reservation.ts'
import { readStatus, STATUS } from './status.ts'
import { irecv } from './transfers.ts'
import { Wire } from './wire.ts'

const mrecv = bind('Mrecv', 'pih aa')

const BLOCK = contiguousType(BLOCK_BYTES, MPI.BYTE, 1)

/** Blocking receives share one buffer, which is kept up to this size. */
const KEPT_BYTES = 64 * 2 ** 20

let inbox = Region.allocate(4096)
const message = new Region()
const wire = new Wire()

const parcel = {
  source: 0,
  tag: 0,
  bytes: 0,
  read: (into: Region, offset: number): void => copy(into, 0, message, offset, into.bytes),
} satisfies Parcel

/** Hands `message` to its reader. */
function deliver(reader: Reader): void {
  if (!isMarked(message, message.bytes)) throw bufferAsValue(parcel)
  reader(parcel)
}

/** A value that a matched probe has found, and so can be received at its exact size, at once. */
export class ProbedValue extends Completed {
  constructor(reader: Reader, probed: Handle) {
    super()
    const { bytes } = readStatus(parcel)
    readStatus(this)
    try {
      let memory = inbox
      if (bytes > memory.bytes) memory = Region.allocate(bytes > KEPT_BYTES ? bytes : ceilPowerOfTwo(bytes))
      if (bytes <= KEPT_BYTES) inbox = memory
      wire.open(message.slice(memory, 0, bytes))
      const code = mrecv(wire.pointer, wire.count, wire.type, byReference(probed), STATUS)
      wire.close()
      check(code)
      deliver(reader)
    } catch (error) {
      this.error = error as MpiError
    }
    message.release()
  }
}

/** A real receive, which matches in order whatever the rank does meanwhile, with room for any value. */
export function postValue(reader: Reader, source: number, tag: number, comm: Handle): Operation {
  const space = reserve()
  const started = irecv(space.address, space.blocks, BLOCK, source, tag, comm, OUT)
  if (started !== 0) unreserve(space, 0)
  return new NativeOperation('receive', created(started), (code, operation) => {
    try {
      if (operation.cancelled) return
      readStatus(operation)
      if (code !== 0 && errorCodeOf(code) === 'ERR_TRUNCATE') {
        const error = callError(
          'ERR_TRUNCATE',
          `from rank ${operation.source} (tag ${operation.tag}) could reserve only ${space.blocks} MiB, and the value is larger. ` +
            'Use values.recv(), keep fewer receives pending, or raise native_value_capacity and ulimit -v.',
        )
        throw OVERRUNS ? endAfterOverrun(error) : error
      }
      check(code)
      message.bindAddress(space.address, readStatus(parcel).bytes)
      deliver(reader)
    } finally {
      unreserve(space, code === 0 ? operation.bytes : Infinity)
    }
  })
}
