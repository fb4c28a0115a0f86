import { isFloat } from '../../../datatype/element.ts'
import { declareSetting, jobSettings } from '../../../mca/settings.ts'
import type { OpComponent, Shortcut } from '../../component.ts'
import { type ItemType, typeNamed } from '../../item-type.ts'
import { MAX, MIN, type Op, PROD } from '../../op.ts'
import type { Operands } from '../../operands.ts'
import { BEYOND_CACHE_BYTES, openWorkspace, type SimdKernel } from './workspace.ts'

const minBytes = declareSetting('op_simd_min_bytes', {
  type: 'integer',
  default: -1,
  min: -1,
  help: 'The smallest reduction that simd takes; -1 for the size from which it wins, by operation and type',
})

/** The copies are repaid by the elements that share a vector, or by arithmetic that is slow one at a time. */
function breakEvenBytes(op: Op, { form, kind, bytes, fields }: ItemType): number {
  const width = bytes / fields.length
  const slow = form === 'complex' ? op === PROD : isFloat(kind) && (op === MIN || op === MAX)
  return (slow ? 128 : width === 8 ? 512 : 192) * width
}

/** Beyond the cache, memory sets the pace of 64-bit elements, and the base function reads their arrays only once. */
function onePassWins({ form, bytes: width }: ItemType, { left, right, out, bytes }: Operands): boolean {
  return (
    bytes >= BEYOND_CACHE_BYTES &&
    form === 'number' &&
    width === 8 &&
    right === out &&
    left.array !== undefined &&
    out.array !== undefined
  )
}

export const simd: OpComponent = {
  name: 'simd',
  priority: 30,
  offer({ op, type: name }, beneath) {
    const type = typeNamed(name) as ItemType
    if (type.form === 'tuple') return undefined
    const given = jobSettings.get(minBytes)
    let kernel: SimdKernel | undefined
    let shortcut: Shortcut | undefined
    return {
      minBytes: given >= 0 ? given : breakEvenBytes(op, type),
      reduce(operands) {
        if (given < 0 && onePassWins(type, operands)) return beneath(operands)
        const workspace = openWorkspace()
        if (workspace === null) return beneath(operands)
        kernel ??= workspace.kernels[name]
        workspace.reduce(kernel, op.id, type.kind, operands)
      },
      shortcut(input, inout, bytes) {
        shortcut ??= openWorkspace()?.shortcut(op, type)
        return shortcut?.(input, inout, bytes) ?? false
      },
    }
  },
}
