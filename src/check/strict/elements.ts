import { BYTES } from '../../datatype/element.ts'
import { otherElements } from '../../engine/faults.ts'
import { addAttachment } from '../../tools/piggyback/index.ts'

/** An MPI library's messages do not say what they hold, so this attaches that to each. */
export function checkElements(): void {
  addAttachment({
    bytes: 4,
    collectives: false,
    attach: (out, _, data, bytes) => out.setInt32(0, data && bytes > 0 ? data.signature(bytes) : BYTES),
    arrive(attachment, { call, peer, tag }, data, bytes) {
      const sent = attachment.getInt32(0)
      const expected = data && sent !== BYTES ? data.signature(bytes) : BYTES
      if (expected !== BYTES && expected !== sent) throw otherElements(`${call} (tag ${tag})`, peer, sent, expected)
    },
  })
}
