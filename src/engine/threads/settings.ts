import { declareSetting, jobSettings } from '../../mca/settings.ts'
import { MAX_PAYLOAD_BYTES } from './ring.ts'

const eagerLimit = declareSetting('threads_eager_limit', {
  type: 'integer',
  default: 8192,
  help: 'The longest message that is copied through a ring, so that its sender need not wait; rings cap it',
})

const shareLimit = declareSetting('threads_share_limit', {
  type: 'integer',
  default: 65536,
  help: 'The shortest message whose one copy sender and receiver share',
})

const floodLimit = declareSetting('threads_flood_limit', {
  type: 'integer',
  default: 64 * 2 ** 20,
  help: 'The memory that a rank spends on messages that it has not asked for, before their senders must wait',
})

export const EAGER_LIMIT: number = Math.min(jobSettings.get(eagerLimit), MAX_PAYLOAD_BYTES)
export const SHARE_LIMIT: number = Math.max(1, jobSettings.get(shareLimit))
export const FLOOD_LIMIT: number = jobSettings.get(floodLimit)
