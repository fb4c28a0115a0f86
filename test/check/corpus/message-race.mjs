// Each of these works or hangs, as the messages happen to arrive. The sender that would make it hang comes late.
import { setTimeout as delay } from 'node:timers/promises'
import { ANY_SOURCE, ANY_TAG, world } from 'tsmpi'
import { doubles, rank } from './common.mjs'

async function sendInTurn(tag = 0) {
  if (rank === 2) await delay(200)
  world.send(doubles(), 0, tag)
}

/** Should rank 1 be later still, the hang is reported instead. */
const RACE = /message race: i?recv from any rank at \S*message-race.mjs:\d+|ERR_DEADLOCK/

export default {
  'a wildcard before a named source': [
    RACE,
    async (wrong) => {
      if (rank) return sendInTurn()
      world.recv(doubles(), ANY_SOURCE)
      world.recv(doubles(), wrong ? 2 : ANY_SOURCE)
    },
    3,
  ],
  'any tag before a named one': [
    RACE,
    async (wrong) => {
      if (rank) return sendInTurn(rank)
      world.recv(doubles(), ANY_SOURCE, wrong ? ANY_TAG : 1)
      world.recv(doubles(), 2, 2)
    },
    3,
  ],
  'a guess at who came first': [
    RACE,
    async (wrong) => {
      if (rank) return sendInTurn()
      const first = world.recv(doubles(), ANY_SOURCE)
      world.recv(doubles(), wrong ? 2 : 3 - first.source)
    },
    3,
  ],
  'a wildcard request before a named source': [
    RACE,
    async (wrong) => {
      if (rank) return sendInTurn()
      await world.irecv(doubles(), wrong ? ANY_SOURCE : 1)
      await world.irecv(doubles(), 2)
    },
    3,
  ],
}
