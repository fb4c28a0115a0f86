import type { Collective } from '../coll/call.ts'
import { InputError, quote } from '../mca/input.ts'
import { nearest } from '../mca/nearest.ts'

const plainly = (name: string): string => name.toLowerCase().replace(/^\s*mpi_|[\s_-]/g, '')

/** The collective that a word names in tsmpi's, Open MPI's or C's spelling, among those that a command serves. */
export function collectiveNamed(word: string, served: readonly Collective[], command: string): Collective {
  const collective = served.find((each) => plainly(each) === plainly(word))
  if (collective) return collective
  const guess = nearest(word, served).name
  throw new InputError(`cannot ${command} ${quote(word)}. Did you mean ${guess}? There are ${served.join(', ')}.`)
}
