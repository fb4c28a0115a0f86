// A ring carries one rank's messages to one other, in order, from an outbox to an inbox.
//
// Positions count bytes of an endless stream, modulo 2^32. The sender writes a message and then, atomically, its
// stamp; the receiver polls for the stamp that its own position implies, so one cache line's trip delivers a short
// message. An old header never holds that stamp. An old payload might, so the sender looks at the line that follows
// each message before it stamps the message.
//
// A receiver that waits for anyone polls only the rings whose bell is set, and a sender that finds its bell clear sets
// it and wakes the receiver. The sender does not wait for its stamp to reach the other core before it looks, since
// that would stall every send, so a bell that is cleared just then stays clear. `resetBells` therefore looks into
// every ring, and a waiting rank calls it again and again.
import { jobSettings } from '../../mca/settings.ts'
import { Header, LINE_BYTES, Ring, WRAP } from './job-memory.ts'
import { layout, words } from './seat.ts'
import { eagerLimit } from './settings.ts'

export const RING_BYTES = layout.ringBytes
export const RING_MASK = RING_BYTES - 1
/** The receiver reports its position only this often, and no message is longer, so a drained ring has room. */
export const QUARTER = RING_BYTES >> 2
/** A long message's payload: its size, as a float64. */
export const LONG_PAYLOAD_BYTES = 8
/** The longest message whose data travels in the ring. */
export const EAGER_LIMIT: number = Math.min(jobSettings.get(eagerLimit), QUARTER - LINE_BYTES)
/**
 * From this size, a message takes longer to write than its header's line takes to come, so its sender fetches the
 * lines beforehand. Below it, the receiver polls them along with the header, and they all travel at once.
 */
export const CLAIMED_AHEAD_BYTES = 512
/** No header is at this word. */
export const NONE = 0
/**
 * The byte at which a message's payload starts. One that does not fit beside its header leaves that line alone, which
 * the receiver is polling and would take back between the two writes.
 */
export function payloadOf(header: number, payloadBytes: number): number {
  return (header << 2) + (payloadBytes <= LINE_BYTES - Header.BYTES ? Header.BYTES : LINE_BYTES)
}

export function attachedBytes(header: number): number {
  return words[header + Header.SOURCE] >> 16
}

/** Fills an attachment from the start of a payload. */
export function readAttachment(attachment: Int32Array, payload: number): Int32Array {
  for (let i = 0; i < attachment.length; i++) attachment[i] = words[(payload >> 2) + i]
  return attachment
}

export function footprint(payloadBytes: number): number {
  return payloadBytes <= LINE_BYTES - Header.BYTES ? LINE_BYTES : (payloadBytes + (2 * LINE_BYTES - 1)) & -LINE_BYTES
}

/** The position after the message or wrap mark at `position`. */
export function after(header: number, position: number): number {
  const length = words[header + Header.LENGTH]
  if (length === WRAP) return ((position | RING_MASK) + 1) | 0
  return (position + footprint(attachedBytes(header) + (length < 0 ? LONG_PAYLOAD_BYTES : length))) | 0
}

export function headerAt(ring: number, position: number): number {
  return ring + ((Ring.BYTES + (position & RING_MASK)) >> 2)
}
