// When a message is too long for a contiguous buffer, Open MPI's ob1 reports it, but only after its direct copy has
// written the whole message past the buffer's end. It is careful only with datatypes that are not contiguous.
import { writeSync } from 'node:fs'
import koffi from 'koffi'
import { current, type MpiError } from '../../errors.ts'
import { abort } from './ending.ts'
import { library } from './libmpi.ts'

/** A component's description starts with its versions and names. */
const DESCRIPTION_BYTES = 128

const selected = library.symbol('mca_pml_base_selected_component')

export const OVERRUNS: boolean =
  selected !== 0 && Buffer.from(koffi.view(BigInt(selected), DESCRIPTION_BYTES)).includes('ob1')

/** Up to this size, doing without the direct copy costs nothing. */
export const GUARDED_BYTES: number = 128 * 1024

/** Other memory has been overwritten, so the program must not go on. */
export function endAfterOverrun(error: MpiError): never {
  const why = 'Open MPI wrote the rest of the message past the end of the array, so the job cannot go on.'
  writeSync(2, `rank ${current.rank}: ${error.code}: ${error.message}\n${why}\n`)
  return abort(1)
}
