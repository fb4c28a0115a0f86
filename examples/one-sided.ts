// tsmpi run -n 4 examples/one-sided.ts
// A broadcast and a work-stealing counter, built from windows alone: no rank sends or receives a message.
import { SUM, world } from 'tsmpi'

const { rank, size } = world

/** A binomial tree: in each round, every rank that has the data puts it into one that does not. */
function broadcast(data: Int32Array): void {
  const window = world.createWindow(data)
  window.fence()
  for (let informed = 1; informed < size; informed *= 2) {
    if (rank < informed && rank + informed < size) window.put(data, rank + informed)
    window.fence()
  }
  window.free()
}

/**
 * Does each task once. Every rank's share has a counter of the tasks taken from it. A rank empties its own share, and
 * then steals from the others', whose owners go on computing meanwhile.
 */
function shareOut(tasks: number, work: (task: number) => void): void {
  const taken = world.createWindow(new Int32Array(1))
  taken.lockAll()
  for (let turn = 0; turn < size; turn++) {
    const owner = (rank + turn) % size
    const draw = (): number => owner + size * taken.fetchAndOp(1, owner, 0, SUM)
    for (let task = draw(); task < tasks; task = draw()) work(task)
  }
  taken.unlockAll()
  taken.free()
}

function isPrime(n: number): boolean {
  for (let divisor = 2; divisor * divisor <= n; divisor++) if (n % divisor === 0) return false
  return n > 1
}

// Only rank 0 knows the job: 100 tasks of 10,000 numbers each.
const job = rank === 0 ? Int32Array.of(100, 10_000) : new Int32Array(2)
broadcast(job)
const [tasks, width] = job

const found = new Int32Array(1)
shareOut(tasks, (task) => {
  for (let n = task * width; n < (task + 1) * width; n++) if (isPrime(n)) found[0]++
})

const total = world.createWindow(new Int32Array(1))
total.fence()
total.accumulate(found, 0, 0, SUM)
total.fence()
if (rank === 0) console.log(`There are ${total.array[0]} primes below ${tasks * width}.`)
total.free()
