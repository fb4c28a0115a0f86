import { world, wtime } from 'tsmpi'

/** The sizes of problem, from least to greatest. */
export type ProblemClass = 'S' | 'W' | 'A'

/** Runs the class named on the command line. A kernel throws unless it reaches the published values. */
export function runKernel(name: string, kernel: (problem: ProblemClass) => string): void {
  const problem = process.argv[2] ?? 'S'
  if (problem !== 'S' && problem !== 'W' && problem !== 'A') throw new Error(`The class is S, W or A, not ${problem}`)
  const started = wtime()
  const summary = kernel(problem)
  const seconds = (wtime() - started).toFixed(2)
  if (world.rank === 0)
    console.log(`${name} class ${problem}, ${world.size} ranks: verified in ${seconds} s; ${summary}`)
}
