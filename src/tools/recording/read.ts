import { existsSync, readFileSync } from 'node:fs'
import { Event, filesOf, Head, IDLE, layoutOf, type Note } from './format.ts'

/** What one rank recorded. */
export interface Recording {
  readonly rank: number
  readonly words: Float64Array
  readonly layout: ReturnType<typeof layoutOf>
  readonly sites: readonly { readonly call: string; readonly place: string }[]
  readonly labels: readonly string[]
  /** When its program ended, or else its job. */
  readonly end: number
  /** The call that it never returned from, as an event. */
  readonly unfinished: Float64Array | undefined
}

function readNotes(path: string): Note[] {
  // A rank may have been ended in the middle of a line.
  const lines = existsSync(path) ? readFileSync(path, 'utf8').split('\n').slice(0, -1) : []
  return lines.map((line) => JSON.parse(line))
}

/** One for each rank, or none if the job ended before all had started. `endedAt` is from `Date.now()`. */
export function readRecordings(folder: string, endedAt: number): Recording[] {
  const recordings: Recording[] = []
  for (let rank = 0, size = 1; rank < size; rank++) {
    const files = filesOf(folder, rank)
    const [first, ...notes] = readNotes(files.notes)
    if (first === undefined || !('job' in first)) return []
    size = first.job.size
    const layout = layoutOf(size, first.job.events)
    const words = new Float64Array(readFileSync(files.numbers).buffer)
    const end = words[Head.ENDED] || Math.max(endedAt - first.job.startedAt, words[Event.START], words[Event.END])
    words[Event.END] = end
    words[Event.WAITING] = end - words[Event.START]
    recordings.push({
      rank,
      words,
      layout,
      sites: notes.flatMap((note) => ('site' in note ? note.site : [])),
      labels: notes.flatMap((note) => ('label' in note ? note.label : [])),
      end,
      unfinished: words[Event.SITE] === IDLE ? undefined : words.subarray(0, Event.WORDS),
    })
  }
  return recordings
}
