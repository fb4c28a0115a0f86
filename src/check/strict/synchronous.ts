import type { Context } from '../../engine/engine.ts'
import { complete } from '../../values/transport.ts'
import { forEachCommunicator } from './channel.ts'

function makeSynchronous(context: Context): void {
  // Its methods are looked up at each call, since other tools may yet wrap them.
  const own: Context = Object.getPrototypeOf(context)
  if (context.lane) context.lane.put = () => false
  context.send = (data, dest, tag) => own.send.call(context, data, dest, tag, true)
  context.isend = (data, dest, tag) => own.isend.call(context, data, dest, tag, true)
  context.isendValue = (data, dest, tag, blocking) => own.isendValue.call(context, data, dest, tag, blocking, true)
  context.sendrecv = (sent, dest, sendTag, received, source, recvTag) => {
    const sending = context.isend(sent, dest, sendTag, true)
    const receipt = context.recv(received, source, recvTag)
    complete(context, sending)
    return receipt
  }
}

/** No send completes before its receive has started, as any may do on a cluster. */
export function sendSynchronously(): void {
  forEachCommunicator(({ context }) => makeSynchronous(context))
}
