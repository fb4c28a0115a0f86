// tsmpi run -n 4 examples/hello.ts
import { processorName, SUM, world } from 'tsmpi'

// Every rank runs this whole file. Only `world.rank` differs.
console.log(`Hello from rank ${world.rank} of ${world.size} on ${processorName()}`)

// Each adds up its share of 1…1000, and all learn the total.
const { start, end } = world.range(1000)
let mine = 0
for (let i = start; i < end; i++) mine += i + 1
const total = world.values.allreduce(mine, SUM)

if (world.rank === 0) console.log(`1 + 2 + … + 1000 = ${total}`)
