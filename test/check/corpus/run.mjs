// `tsmpi run --check run.mjs NAME` runs one wrong program. Without a name, every correct twin of the job's size runs.
import { world } from 'tsmpi'
import { programs } from './index.mjs'

const [wanted] = process.argv.slice(2)
if (wanted) await programs.find(({ name }) => name === wanted).run(true)
else {
  for (const { name, run } of programs.filter(({ ranks }) => ranks === world.size)) {
    await run(false)
    world.barrier()
    if (world.rank === 0) console.log(name)
  }
}
