// When an event loop runs empty, Node before 24 waits for V8's background compiler in a way that lets no garbage
// collection run. If the compiler needs one, both wait for good (nodejs/node#54918). V8's own wait allows it.
import { setFlagsFromString } from 'node:v8'

const MAY_DEADLOCK = Number.parseInt(process.versions.node, 10) < 24

/** The flag is the whole process's, so another rank may clear it too soon. Left set, it would void code caches. */
function compileIntrinsic(source: string): () => void {
  for (;;) {
    setFlagsFromString('--allow-natives-syntax')
    try {
      return new Function(source) as () => void
    } catch (error) {
      if (!(error instanceof SyntaxError && error.message.includes('%'))) throw error
    } finally {
      setFlagsFromString('--no-allow-natives-syntax')
    }
  }
}

/** For when the event loop is about to run empty. */
export function awaitCompiler(): void {
  if (MAY_DEADLOCK) compileIntrinsic('%WaitForBackgroundOptimization()')()
}
