import { resolve } from 'node:path'
import { type Command, InvalidArgumentError } from 'commander'
import { formatFailure, signalFailure } from '../launch/failure.ts'
import { Job } from '../launch/job.ts'
import { planJob } from '../launch/options.ts'
import { type JobFlags, jobOptionsOf, repeated, withJobFlags } from './job-flags.ts'

interface RunFlags extends JobFlags {
  readonly tool?: string[]
  readonly tagOutput?: boolean
  readonly timeout?: number
}

function parseSeconds(text: string): number {
  if (Number(text) > 0) return Number(text)
  throw new InvalidArgumentError('Give a positive number of seconds.')
}

async function run(file: string, args: string[], flags: RunFlags): Promise<void> {
  const tools = flags.tool?.map((tool) => resolve(tool))
  const plan = await planJob('run', resolve(file), { ...jobOptionsOf(flags), args, tools })
  const spec = { ...plan.spec, tagOutput: flags.tagOutput, timeoutSeconds: flags.timeout }

  const job = new Job({ ...plan, spec })
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) process.on(signal, () => job.stop(signal))
  const failure = await job.ended
  // As with any command, a reader that has had enough is no news.
  if (failure && failure.status !== signalFailure('SIGPIPE').status) process.stderr.write(formatFailure(failure))
  process.exitCode = failure?.status
}

export function register(program: Command): void {
  withJobFlags(program.command('run'))
    .description('run a program as several ranks')
    .argument('<program>', 'a TypeScript or JavaScript file')
    .argument('[args...]', "the program's own arguments")
    .option('--tool <file>', 'import a module on each rank before the program', repeated)
    .option('--tag-output', 'start each line of output with its rank')
    .option('--timeout <seconds>', 'end the job after this long', parseSeconds)
    .passThroughOptions()
    .action(run)
}
