// Kernels in PTX, the one language that the driver compiles without a toolkit.
import type { OpPair } from '../../component.ts'

/** Each sets `r` from `a` and `b`. `T` stands for the registers' type, and `B` for their plain bits. */
const INTEGER_STEPS: Readonly<Record<string, string>> = {
  SUM: 'add.T r, a, b',
  PROD: 'mul.lo.T r, a, b',
  MIN: 'min.T r, a, b',
  MAX: 'max.T r, a, b',
  LAND: logical('and'),
  LOR: logical('or'),
  LXOR: logical('xor'),
  BAND: 'and.B r, a, b',
  BOR: 'or.B r, a, b',
  BXOR: 'xor.B r, a, b',
}

/** Denormals are kept, since no instruction says `.ftz`. */
const FLOAT_STEPS: Readonly<Record<string, string>> = {
  SUM: 'add.rn.T r, a, b',
  PROD: 'mul.rn.T r, a, b',
  MIN: extreme('min', 'or'),
  MAX: extreme('max', 'and'),
}

function logical(connective: string): string {
  return `setp.ne.T p, a, 0; setp.ne.${connective}.T p, b, 0, p; selp.T r, 1, 0, p`
}

/** PTX's own `min` and `max` drop a NaN. Equal operands differ at most in a zero's sign, which their bits settle. */
function extreme(instruction: string, onEqual: string): string {
  return `${instruction}.T r, a, b; setp.eq.T p, a, b; @p ${onEqual}.B r, a, b; setp.nan.T p, a, b; @p add.rn.T r, a, b`
}

export const KERNEL_NAME = 'combine'

/** right = left ∘ right, one element a thread. Loads widen short integers, and stores wrap them. */
export function kernelSource({ op, type }: OpPair): string {
  const letter = type.startsWith('int') ? 's' : type[0]
  const stored = Number(type.replace(/\D+/, ''))
  const held = Math.max(stored, 32)
  const steps = (letter === 'f' ? FLOAT_STEPS : INTEGER_STEPS)[op.name]
  return `.version 6.0
    .target sm_50
    .address_size 64
    .visible .entry ${KERNEL_NAME}(.param .u64 lefts, .param .u64 rights) {
      .reg .u32 block, threads, index;
      .reg .u64 left, right;
      .reg .b${held} a, b, r;
      .reg .pred p;
      mov.u32 block, %ctaid.x;
      mov.u32 threads, %ntid.x;
      mov.u32 index, %tid.x;
      mad.lo.u32 index, block, threads, index;
      ld.param.u64 left, [lefts];
      ld.param.u64 right, [rights];
      mad.wide.u32 left, index, ${stored / 8}, left;
      mad.wide.u32 right, index, ${stored / 8}, right;
      ld.global.${letter}${stored} a, [left];
      ld.global.${letter}${stored} b, [right];
      ${steps.replaceAll('.T', `.${letter}${held}`).replaceAll('.B', `.b${held}`)};
      st.global.${letter}${stored} [right], r;
      ret;
    }`
}
