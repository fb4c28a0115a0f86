import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    include: ['{test,examples}/**/*.test.ts'],
    // Most tests start whole jobs, on machines that may be busy.
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // A selection of cases and engines may leave a suite empty.
    passWithNoTests: true,
    // The built package is loaded by Node itself, as a user's would be.
    server: { deps: { external: [/\/dist\//] } },
  },
})
