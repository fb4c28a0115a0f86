import { Collectives } from '../../coll/stack.ts'
import type { Context, Reader } from '../../engine/engine.ts'
import { jobSettings } from '../../mca/settings.ts'
import { engine } from '../../mpi/world.ts'
import { intercept } from '../intercept.ts'
import { addAttachment } from '../piggyback/index.ts'
import { atEnd, tool, toolComm } from '../tool.ts'
import { wrapMethod } from '../wrap-method.ts'
import { startClock } from './clock.ts'
import { Head } from './format.ts'
import { Journal } from './journal.ts'
import { Recorder } from './recorder.ts'
import { traceEvents } from './settings.ts'

/** The algorithms and sizes of collectives show only beneath the public calls. */
function watchCollectives(recorder: Recorder): void {
  wrapMethod(
    Collectives.prototype,
    'prepare',
    'inner',
    (prepare) =>
      function (this: Collectives, call) {
        const prepared = prepare.call(this, call)
        if (!tool.running) recorder.prepared(prepared)
        return prepared
      },
  )
  // A call that repeats a recent one is not prepared again.
  wrapMethod(
    Collectives.prototype,
    'run',
    'inner',
    (run) =>
      function (this: Collectives, prepared, send, recv) {
        if (!tool.running) recorder.prepared(prepared)
        run.call(this, prepared, send, recv)
      },
  )
  const contexts: Context = Object.getPrototypeOf(engine.world)
  const inCollective = (context: Context): boolean => context.fingerprint !== 0 && !tool.running
  wrapMethod(
    contexts,
    'isendValue',
    'inner',
    (isendValue) =>
      function (this: Context, data, ...rest) {
        if (inCollective(this)) recorder.movedValue(this, data.bytes)
        return isendValue.call(this, data, ...rest)
      },
  )
  wrapMethod(
    contexts,
    'irecvValue',
    'inner',
    (irecvValue) =>
      function (this: Context, reader, ...rest) {
        const counting: Reader = (parcel) => {
          recorder.movedValue(this, parcel.bytes, parcel.source)
          reader(parcel)
        }
        return irecvValue.call(this, inCollective(this) ? counting : reader, ...rest)
      },
  )
}

/** Starts recording into a folder, which only rank 0 need know. Collective. */
export function record(wanted: { readonly folder?: string; readonly tracing: boolean }): void {
  const comm = toolComm()
  const { rank, size } = comm
  const folder = comm.values.bcast(wanted.folder)
  const { offset, startedAt } = startClock(comm)
  comm.free()
  const events = wanted.tracing ? Math.ceil(jobSettings.get(traceEvents) / size) : 0
  const journal = new Journal(folder, rank, { size, events, startedAt })
  const recorder = new Recorder(journal, offset)

  addAttachment({
    bytes: 8,
    attach: (out, message, _, bytes) => out.setFloat64(0, recorder.sent(message, bytes), true),
    arrive: (data, message, _, bytes) => recorder.arrived(message, bytes, data.getFloat64(0, true)),
  })
  intercept({
    any: (call, next) => recorder.call(call, next),
    await(call, next) {
      recorder.awaits(call.request)
      return next(call)
    },
    onComplete: (request) => recorder.completed(request),
  })
  watchCollectives(recorder)
  atEnd(() => {
    journal.words[Head.ENDED] = recorder.now()
  }, 'first')
}
