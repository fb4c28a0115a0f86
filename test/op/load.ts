import { vi } from 'vitest'

/** The operation layer, freshly loaded under these settings, and the lines that it reports. */
export async function load(settings = {}) {
  vi.resetModules()
  vi.unstubAllEnvs()
  vi.restoreAllMocks()
  for (const [name, value] of Object.entries(settings)) vi.stubEnv(`TSMPI_MCA_${name}`, String(value))
  const lines = []
  vi.spyOn(process.stderr, 'write').mockImplementation((line) => lines.push(line.trim()) > 0)
  return {
    lines,
    ...(await import('../../src/op/op.ts')),
    ...(await import('../../src/op/reducer.ts')),
    ...(await import('../../src/op/reduce-local.ts')),
    ...(await import('../../src/op/registry.ts')),
    ...(await import('../../src/op/offload.ts')),
    ...(await import('../../src/op/driver-lock.ts')),
    ...(await import('../../src/datatype/region.ts')),
    ...(await import('../../src/datatype/datatype.ts')),
    ...(await import('../../src/datatype/view.ts')),
  }
}
