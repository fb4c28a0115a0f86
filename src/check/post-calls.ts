import { ANY_SOURCE, ANY_TAG } from '../engine/engine.ts'
import type { CallName, InterceptedCall } from '../tools/calls.ts'
import { intercept, originOf } from '../tools/intercept.ts'
import { tool } from '../tools/tool.ts'
import { type Notice, textsOf, Word } from './notice.ts'
import { Site } from './site.ts'

type Addressing = [direction: 'to' | 'from', peer: number, tag: number]

/** Which arguments of a call are its peer and its tag. */
const ADDRESSING = new Map<string, Addressing>(
  (
    [
      ['send ssend isend issend sendInit values.send values.isend', ['to', 1, 2]],
      ['recv irecv recvInit', ['from', 1, 2]],
      ['probe iprobe mprobe improbe values.recv values.irecv values.recvWithStatus', ['from', 0, 1]],
      ['sendrecv', ['to', 1, 4]],
      ['sendrecvReplace', ['to', 1, 3]],
    ] satisfies [string, Addressing][]
  ).flatMap(([names, addressing]) => names.split(' ').map((name): [string, Addressing] => [name, addressing])),
)

/** Keeps the notice up to date, at some cost to each call, and at much more `withSites`. */
export function postCalls(notice: Notice, withSites: boolean | undefined): void {
  const words = new Int32Array(notice, 0, Word.COUNT)
  const placeOf = textsOf(notice)

  function enter(call: InterceptedCall): void {
    const about = ('request' in call && originOf(call.request)) || call
    const [direction = '', peer = 0, tag = 0] = ADDRESSING.get(about.name as CallName) ?? []
    const args: unknown[] = about.args
    words[Word.CALL] = placeOf(about === call ? call.name : `${call.name} for ${about.name}`)
    words[Word.COMM] = placeOf(call.comm?.name ?? '')
    words[Word.SITE] = placeOf(withSites ? String(new Site(tool.entry)) : '')
    words[Word.DIRECTION] = placeOf(direction)
    if (direction) {
      words[Word.PEER] = Number(args[peer] ?? ANY_SOURCE)
      words[Word.TAG] = Number(args[tag] ?? (direction === 'to' ? 0 : ANY_TAG))
    }
    words[Word.OPEN]++
    words[Word.SERIAL]++
  }

  function leave(): void {
    words[Word.OPEN]--
    words[Word.SERIAL]++
  }

  intercept({
    await(call, next) {
      enter(call)
      return Promise.resolve(next(call)).finally(leave)
    },
    any(call, next) {
      enter(call)
      try {
        return next(call)
      } finally {
        leave()
      }
    },
    onEnd() {
      words[Word.CALL] = placeOf('the end of its program')
      words.fill(placeOf(''), Word.COMM, Word.PEER)
      words[Word.OPEN] = 1
    },
  })
}
