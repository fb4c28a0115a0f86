// Where in the program a call was made.
import { isAbsolute, relative } from 'node:path'
import { fileURLToPath } from 'node:url'

const OWN_FOLDER = import.meta.dirname
/** More than tsmpi and its tools ever stack above the program's call. */
const FRAMES = 60
/** Beneath an entry, a function such as `waitAll` has one more frame of ours. */
const FRAMES_BENEATH_ENTRY = 2

/** The function that the program called. */
export type Entry = (...args: never[]) => unknown

/** Whether a line of a stack is about tsmpi's or Node's insides, which tell a user nothing. */
export function isInternalFrame(line: string): boolean {
  return /^\s+at /.test(line) && (line.includes(OWN_FOLDER) || /node:(internal\/|diagnostics_channel)/.test(line))
}

/** A stack as it is now. Putting it into words costs far more, and waits until someone asks. */
export class Site {
  declare private readonly stack: string | undefined

  /** With `entry`, only its caller's frame is taken. */
  constructor(entry?: Entry) {
    const { stackTraceLimit } = Error
    Error.stackTraceLimit = entry ? FRAMES_BENEATH_ENTRY : FRAMES
    Error.captureStackTrace(this, entry)
    Error.stackTraceLimit = stackTraceLimit
  }

  /** A text that differs between sites, and is quicker to get than `place`, since it reads no source map. */
  static keyOf(entry: Entry | undefined): string {
    const { prepareStackTrace } = Error
    Error.prepareStackTrace = (_, frames) => frames.map((it) => `${it.getFileName()} ${it.getPosition()}`).join()
    const { stack } = new Site(entry)
    Error.prepareStackTrace = prepareStackTrace
    return String(stack)
  }

  /** Such as `heat.ts:41:9`, or nothing if no frame is the program's. */
  get place(): string {
    for (const line of String(this.stack).split('\n')) {
      const [, file, position] = /^\s+at (?:async )?(?:(?!\/|file:).*? \()?(.+)(:\d+:\d+)\)?$/.exec(line) ?? []
      if (file === undefined || isInternalFrame(line)) continue
      const path = file.startsWith('file:') ? fileURLToPath(file) : file
      if (!isAbsolute(path)) continue
      const near = relative('.', path)
      return (near.startsWith('..') ? path : near) + position
    }
    return ''
  }

  /** To follow the name of a call: such as `' at heat.ts:41:9'`, or nothing. */
  toString(): string {
    const { place } = this
    return place && ` at ${place}`
  }
}
