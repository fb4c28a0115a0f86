import { serve } from './serve.ts'

await serve({ rank: 0, barrier() {}, slowest: (seconds) => seconds })
