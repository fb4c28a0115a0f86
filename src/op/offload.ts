// When to use an accelerator, and what to do when it fails. A `Device` supplies only the calls to its driver.
import { kindOf, setElements, type TypedArray } from '../datatype/element.ts'
import { Region } from '../datatype/region.ts'
import { current } from '../errors.ts'
import { InputError, quote } from '../mca/input.ts'
import { declareSetting, jobSettings, type Setting, type Settings } from '../mca/settings.ts'
import type { OpComponent, OpPair, Reduce } from './component.ts'
import { type ItemType, typeNamed } from './item-type.ts'
import { bestSeconds, rehearsal, sampleOperands } from './timing.ts'
import { note } from './verbose.ts'

/** The most that a device holds of each operand. */
export const DEVICE_CHUNK_BYTES = 4 << 20

/** An accelerator with room for two operands. Every call blocks until done, and throws if the device fails. */
export interface Device {
  readonly name: string
  /** Whether it can give the base function's bits. */
  supports(pair: OpPair): boolean
  upload(left: TypedArray, right: TypedArray): void
  /** right = left ∘ right over the first `count` elements. It compiles what it needs on first use. */
  compute(pair: OpPair, count: number): void
  /** Copies out the start of `right`. */
  download(result: TypedArray): void
}

/** Below this, no device repays its latency, so none is looked for. */
const LEAST_MEASURED_BYTES = 1 << 20
const MEASURED_BYTES = [16 << 20, 4 << 20, LEAST_MEASURED_BYTES]
/** A device must take less than this share of the host's time, so that noise does not pass for a gain. */
const CLEAR_GAIN = 0.8
const NEVER = Number.POSITIVE_INFINITY

/** What the latest measurement found, by the name of the setting that would spare it. */
export const measuredThresholds = new Map<string, number>()

/** A component that hands large reductions to the device that `open` finds, where that is measured to be faster. */
export function offloadComponent(name: string, priority: number, open: () => Device | undefined): OpComponent {
  const minBytes = declareSetting(`op_${name}_min_bytes`, {
    type: 'integer',
    default: -1,
    min: -1,
    help: `The smallest reduction that ${name} takes; -1 measures it on the device, for each operation and type`,
  })
  const patience = declareSetting(`op_${name}_measure_after`, {
    type: 'integer',
    default: 1 << 30,
    min: 0,
    help: `The bytes that the host handles, in large reductions of one operation and type, before ${name} is measured`,
  })
  const ranks: Setting<string> = declareSetting(`op_${name}_ranks`, {
    type: 'string',
    default: '',
    help: `The world ranks that may use ${name}, as in "0,4-7"; empty for all`,
    check: (settings) => listsThisRank(ranks, settings),
  })

  /** Null once it is known to be absent or broken. */
  let device: Device | null | undefined

  /** Runs `use` on the device, and says whether that went well. A device that fails once is not tried again. */
  function attempt(pair: OpPair, use: (device: Device) => void): boolean {
    try {
      if (device === undefined) {
        device = open() ?? null
        note(`${name} found ${device?.name ?? 'no device'}`)
      }
      if (!device?.supports(pair)) return false
      use(device)
      return true
    } catch (error) {
      device = null
      note(`${name} is set aside: ${(error as Error).message}`)
      return false
    }
  }

  function measure(pair: OpPair, type: ItemType, host: Reduce): number {
    let least = NEVER
    attempt(pair, (device) => {
      least = breakEvenBytes(device, pair, type, host)
      measuredThresholds.set(minBytes.name, least)
      const verdict = least === NEVER ? 'does not pay' : `pays from ${least} bytes`
      note(`${name} ${verdict} for ${pair.op.name} on ${pair.type}`)
    })
    return least
  }

  return {
    name,
    priority,
    offer(pair, beneath) {
      const type = typeNamed(pair.type) as ItemType
      if (type.form !== 'number' || !listsThisRank(ranks, jobSettings)) return undefined
      const given = jobSettings.get(minBytes)
      let threshold = given >= 0 ? given : undefined
      let untilMeasured = jobSettings.get(patience)
      return {
        minBytes: threshold ?? LEAST_MEASURED_BYTES,
        reduce(operands) {
          untilMeasured -= operands.bytes
          if (untilMeasured < 0 || rehearsal.underway) threshold ??= measure(pair, type, beneath)
          if (operands.bytes < (threshold ?? NEVER)) return beneath(operands)
          let done = 0
          attempt(pair, (device) => {
            operands.forEachChunk((left, right, out) => {
              roundTrip(device, pair, left, right, out)
              done += out.byteLength
            }, DEVICE_CHUNK_BYTES)
          })
          if (done < operands.bytes) beneath(operands.slice(done))
        },
      }
    },
  }
}

function listsThisRank(setting: Setting<string>, settings: Settings): boolean {
  const list = settings.get(setting)
  if (list === '') return true
  const spans = list.split(',').map((span) => {
    const [, first, last = first] = /^\s*(\d+)\s*(?:-\s*(\d+)\s*)?$/.exec(span) ?? []
    if (Number(first) <= Number(last)) return [Number(first), Number(last)]
    throw new InputError(`${setting.name} is ${quote(list)} (${settings.sourceOf(setting)}), but must be like 0,4-7`)
  })
  return spans.some(([first, last]) => first <= current.rank && current.rank <= last)
}

/** Results arrive here first: `out` may be an operand, which a download that fails halfway must not spoil. */
const landings: TypedArray[] = []

/** Sends one chunk through the device. Without a pair it makes only the copies. */
function roundTrip(
  device: Device,
  pair: OpPair | undefined,
  left: TypedArray,
  right: TypedArray,
  out: TypedArray,
): void {
  const kind = kindOf(out)
  landings[kind] ??= Region.allocate(DEVICE_CHUNK_BYTES, kind).array as TypedArray
  const result = landings[kind].subarray(0, out.length)
  device.upload(left, right)
  if (pair) device.compute(pair, out.length)
  device.download(result)
  setElements(kind, out, 0, result)
}

/** The least size from which the device is clearly faster than `host`, copies included. */
function breakEvenBytes(device: Device, pair: OpPair, type: ItemType, host: Reduce): number {
  const sample = sampleOperands(type, MEASURED_BYTES[0])
  let least = NEVER
  for (const bytes of MEASURED_BYTES) {
    const operands = sample.slice(0, bytes)
    const limit = CLEAR_GAIN * bestSeconds(() => host(operands))
    const loses = (computed?: OpPair): boolean =>
      bestSeconds(() =>
        operands.forEachChunk((...chunk) => roundTrip(device, computed, ...chunk), DEVICE_CHUNK_BYTES),
      ) > limit
    // Compiling a kernel is slow, and pointless if the copies already lose.
    if (loses() || loses(pair)) break
    least = bytes
  }
  return least
}
