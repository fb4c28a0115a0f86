import { callError } from '../errors.ts'
import { jobSettings } from '../mca/settings.ts'
import { type OpPair, opFramework, type Reduce, type Shortcut } from './component.ts'
import { cuda } from './components/cuda/index.ts'
import { opencl } from './components/opencl/index.ts'
import { simd } from './components/simd/index.ts'
import { ELEMENTWISE_OPS, MAXLOC, MINLOC } from './op.ts'
import { rehearsal } from './timing.ts'
import { note, verbosity } from './verbose.ts'

const BUILT_IN = [simd, opencl, cuda]
for (const component of BUILT_IN) opFramework.register(component)

/** Components speed up arithmetic that they know: not a user's function, nor a window's plain store. */
const OFFERED = [...ELEMENTWISE_OPS, MINLOC, MAXLOC]

export interface StackEntry {
  readonly component: string
  readonly priority: number
  readonly minBytes: number
}

/** The functions that serve one pair. */
export interface Stack {
  /** Topmost first, ending with `base`. */
  readonly entries: readonly StackEntry[]
  readonly reduce: Reduce
  /** Whether it runs none of the program's code, and so never throws. */
  readonly builtIn: boolean
  /** Below this size, `reduce` would only reach the base function. */
  readonly minBytes: number
  /** That of the component which gets the calls of `from` bytes or more, but under `below`. */
  readonly shortcut: { readonly run: Shortcut; readonly from: number; below: number } | undefined
}

export function buildStack(pair: OpPair, base: Reduce): Stack {
  const verbose = verbosity()
  const entries: StackEntry[] = [{ component: 'base', priority: 0, minBytes: 0 }]
  const traced = verbose > 0 ? tracer(pair, verbose) : (_: string, reduce: Reduce) => reduce
  let top = traced('base', base)
  let least = verbose > 0 ? 0 : Number.POSITIVE_INFINITY
  let shortcut: Stack['shortcut']
  for (const { component, priority } of OFFERED.includes(pair.op) ? opFramework.select(jobSettings) : []) {
    const beneath = top
    const offer = component.offer(pair, beneath)
    if (!offer) continue
    const { minBytes = 0 } = offer
    if (typeof offer.reduce !== 'function' || !(minBytes >= 0)) {
      throw callError(
        'ERR_OP',
        `got a wrong offer from the op component ${component.name}. Return { reduce(operands) {…}, minBytes? }, or undefined to decline.`,
      )
    }
    const reduce = traced(component.name, (operands) => offer.reduce(operands))
    top = (operands) => (operands.bytes < minBytes ? beneath(operands) : reduce(operands))
    least = Math.min(least, minBytes)
    if (offer.shortcut && verbose === 0)
      shortcut = { run: offer.shortcut, from: minBytes, below: Number.POSITIVE_INFINITY }
    else if (shortcut) shortcut.below = Math.min(shortcut.below, minBytes)
    entries.unshift({ component: component.name, priority, minBytes })
  }
  const builtIn = entries.slice(0, -1).every(({ component }) => BUILT_IN.some(({ name }) => name === component))
  return { entries, reduce: top, builtIn, minBytes: least, shortcut }
}

/** Wraps the functions of one stack, so that one which returns without having handed down says so. */
function tracer({ op, type }: OpPair, verbose: number): (name: string, reduce: Reduce) => Reduce {
  let entered = 0
  return (name, reduce) => {
    let reported = false
    return (operands) => {
      if (rehearsal.underway) return reduce(operands)
      const mine = ++entered
      reduce(operands)
      if (entered !== mine || (reported && verbose < 2)) return
      reported = true
      note(`${name} ran ${op.name} on ${operands.bytes} bytes of ${type}`)
    }
  }
}
