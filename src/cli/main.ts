#!/usr/bin/env node
import { Command, CommanderError } from 'commander'
import { version } from '../../package.json'
import { MpiError } from '../errors.ts'

/** Each command's file adds it to the program. */
const COMMANDS: Record<string, () => Promise<{ register(program: Command): void }>> = {
  run: () => import('./run.ts'),
}

const USAGE_STATUS = 2

async function main(args: string[]): Promise<void> {
  const program = new Command('tsmpi')
    .description('MPI for TypeScript')
    .version(version)
    .enablePositionalOptions()
    .configureOutput({ outputError: (text, write) => write(text.replace(/^error:/, 'tsmpi:')) })
    .exitOverride()
  // Only the command that is asked for is loaded, so that a job starts quickly.
  const wanted = Object.hasOwn(COMMANDS, args[0]) ? [args[0]] : Object.keys(COMMANDS)
  for (const name of wanted) (await COMMANDS[name]()).register(program)
  await program.parseAsync(args, { from: 'user' })
}

main(process.argv.slice(2)).catch((error) => {
  if (error instanceof CommanderError) process.exitCode = error.exitCode && USAGE_STATUS
  else if (error instanceof MpiError) {
    console.error(`tsmpi: ${error.message}`)
    process.exitCode = error.code === 'ERR_ARG' ? USAGE_STATUS : 1
  } else throw error
})
