// Where in the program a call was made.
import { isAbsolute, relative } from 'node:path'
import { fileURLToPath } from 'node:url'

const OWN_FOLDER = import.meta.dirname
/** More than tsmpi and its tools ever stack above the program's call. */
const FRAMES = 60

/** Whether a line of a stack is about tsmpi's or Node's insides, which tell a user nothing. */
export function isInternalFrame(line: string): boolean {
  return /^\s+at /.test(line) && (line.includes(OWN_FOLDER) || /node:(internal\/|diagnostics_channel)/.test(line))
}

/** A stack as it is now. Putting it into words costs far more, and waits until someone asks. */
export class Site {
  declare private readonly stack: string | undefined

  /** With `entry`, the function that the program called, only the caller's frame is taken. */
  constructor(entry?: (...args: never[]) => unknown) {
    const { stackTraceLimit } = Error
    Error.stackTraceLimit = entry ? 3 : FRAMES
    Error.captureStackTrace(this, entry)
    Error.stackTraceLimit = stackTraceLimit
  }

  /** Such as `' at heat.ts:41:9'`, or nothing if no frame is the program's. */
  toString(): string {
    for (const line of String(this.stack).split('\n')) {
      const [, file, position] = /^\s+at (?:async )?(?:.*? \()?(.+)(:\d+:\d+)\)?$/.exec(line) ?? []
      if (file === undefined || isInternalFrame(line)) continue
      const path = file.startsWith('file:') ? fileURLToPath(file) : file
      if (!isAbsolute(path)) continue
      const near = relative('.', path)
      return ` at ${near.startsWith('..') ? path : near}${position}`
    }
    return ''
  }
}
