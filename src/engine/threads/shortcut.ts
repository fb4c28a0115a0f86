// Most blocking receives find that the next message from their source is short, and just what they expect. Taking it
// here costs a third of the general path, to which anything else is left untouched.
import { copy, type Region } from '../../datatype/region.ts'
import { ANY_SOURCE, ANY_TAG, type Receipt } from '../engine.ts'
import type { ThreadsContext } from './context.ts'
import { Header } from './job-memory.ts'
import { anyPosted } from './receiving.ts'
import { attachedBytes, inboxes, NONE, payloadOf, readAttachment } from './ring.ts'
import { CROWDED, shared, words } from './seat.ts'
import { anyUnexpected } from './unexpected.ts'

/** About a microsecond. */
const POLLS = CROWDED ? 0 : 2000

const receipt = { source: 0, tag: 0, bytes: 0 }

export function receiveNext(context: ThreadsContext, data: Region, source: number, tag: number): Receipt | undefined {
  if (source === ANY_SOURCE || anyPosted() || anyUnexpected()) return undefined
  const { kind, bytes: room } = data
  const { id, fingerprint, total } = context
  const inbox = inboxes[context.peers[source]]
  const header = inbox.watch(POLLS)
  if (header === NONE) return undefined
  const bytes = words[header + Header.LENGTH]
  const sentTag = words[header + Header.TAG]
  const expected =
    (bytes === room || (bytes >= 0 && bytes < room && fingerprint === 0)) &&
    (sentTag === tag || tag === ANY_TAG) &&
    words[header + Header.CONTEXT] === id &&
    words[header + Header.SIGNATURE] === data.signature(bytes) &&
    words[header + Header.FINGERPRINT] === fingerprint &&
    words[header + Header.TOTAL] === total
  if (!expected) return undefined
  const attached = attachedBytes(header)
  const payload = payloadOf(header, attached + bytes)
  if (context.attachment !== undefined) readAttachment(context.attachment, payload)
  copy(data, 0, shared[kind], payload + attached, bytes)
  inbox.consume(header)
  receipt.source = source
  receipt.tag = sentTag
  receipt.bytes = bytes
  return receipt
}
