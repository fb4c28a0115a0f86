// The entry point of the process that `leaveOutputsToWriter` starts.
import { writeOutputs } from './recording.ts'

// The launcher may have stopped listening.
process.stderr.on('error', () => {})
process.stdin.resume().on('close', () => {
  writeOutputs(JSON.parse(process.argv[2])).catch((error) => console.error(`tsmpi: ${error.message}`))
})
