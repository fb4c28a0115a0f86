// A tool that attaches 8 bytes to every message, by the method that the environment names, and checks their order.
import { type PiggybackMethod, piggyback } from 'tsmpi'

let sent = 0
let arrived = 0

piggyback({
  bytes: 8,
  method: process.env.PIGGYBACK_METHOD as PiggybackMethod,
  collectives: false,
  attach: (out, { tag }) => tag === 0 && out.setFloat64(0, ++sent),
  arrive(data, { tag }) {
    if (tag === 0 && data.getFloat64(0) !== ++arrived) throw new Error('an attachment came out of turn')
  },
})
