import { world } from 'tsmpi'
import { doubles, other, rank } from './common.mjs'

export default {
  'communicators made in a loop': [
    /dup at \S*resource-leak.mjs:\d+:\d+ was called 70 times/,
    (wrong) => {
      for (let step = 0; step < 70; step++) {
        const comm = world.dup()
        if (!wrong) comm.free()
      }
    },
  ],
  'windows made in a loop': [
    /createWindow at .* was called 64 times/,
    (wrong) => {
      for (let step = 0; step < (wrong ? 64 : 2); step++) {
        const window = world.createWindow(doubles())
        if (!wrong) window.free()
      }
    },
  ],
  'a lock never released': [
    /ERR_RMA_SYNC.*lock\(\d\)/,
    (wrong) => {
      const window = world.createWindow(doubles())
      window.lock(other)
      if (wrong) return
      window.unlock(other)
      window.free()
    },
  ],
  'an epoch that no fence ends': [
    /ERR_RMA_SYNC.*fence/,
    (wrong) => {
      const window = world.createWindow(doubles())
      window.fence()
      window.put(doubles(), other)
      if (wrong) return
      window.fence()
      window.free()
    },
  ],
  'a matched message never received': [
    /ERR_PENDING.*mprobe/s,
    (wrong) => {
      if (rank === 0) return world.send(doubles(), 1)
      const message = world.mprobe(0)
      if (!wrong) message.recv(doubles())
    },
  ],
}
