import { BYTES } from '../../datatype/element.ts'
import type { MpiError } from '../../errors.ts'
import {
  bufferAsValue,
  fingerprints,
  otherCollective,
  otherElements,
  truncated,
  VALUE_SIGNATURE,
  valueAsBuffer,
} from '../faults.ts'
import type { Message } from './message.ts'
import type { Receive } from './receiving.ts'

/** What is wrong with receiving this message there, if anything. */
export function disagreement({ data, fingerprint, total }: Receive, message: Message): MpiError | undefined {
  const { source, signature, bytes } = message
  if (message.fingerprint !== fingerprint || message.total !== total) {
    const theirs = fingerprints.describe(message.fingerprint, message.total)
    return otherCollective(fingerprints.describe(fingerprint, total), source, theirs)
  }
  if (data === undefined) return signature === VALUE_SIGNATURE ? undefined : bufferAsValue(message)
  if (signature === VALUE_SIGNATURE) return valueAsBuffer(message)

  const expected = bytes === 0 || signature === BYTES ? BYTES : data.signature(Math.min(bytes, data.bytes))
  const sameElements = expected === BYTES || expected === signature
  if (fingerprint === 0) {
    // The hash of a mixed message says nothing about a part of it.
    if (bytes > data.bytes && (sameElements || signature < 0)) return truncated(message, data)
    return sameElements ? undefined : otherElements(`recv (tag ${message.tag})`, source, signature, expected)
  }
  if (sameElements && bytes === data.bytes) return undefined
  const call = fingerprints.describe(fingerprint, total)
  if (!sameElements) return otherElements(call, source, signature, expected)
  return otherCollective(`${call} and expects ${data.bytes} bytes`, source, `it with ${bytes} bytes`)
}
