import type { OpPair } from '../../component.ts'

const C_TYPES: Readonly<Record<string, string>> = {
  int8: 'char',
  uint8: 'uchar',
  int16: 'short',
  uint16: 'ushort',
  int32: 'int',
  uint32: 'uint',
  int64: 'long',
  uint64: 'ulong',
  float32: 'float',
  float64: 'double',
}

/** C's own `fmin` and `fmax` drop a NaN, and may take either zero. */
const FLOAT_EXPRESSIONS: Readonly<Record<string, string>> = {
  SUM: 'a + b',
  PROD: 'a * b',
  MIN: 'isnan(a) || a < b || (a == b && signbit(a)) ? a : b',
  MAX: 'isnan(a) || a > b || (a == b && signbit(b)) ? a : b',
}

/** Signed overflow is undefined in C, so sums and products are taken in an unsigned type, `W`. */
const INTEGER_EXPRESSIONS: Readonly<Record<string, string>> = {
  SUM: '(W)a + (W)b',
  PROD: '(W)a * (W)b',
  MIN: 'min(a, b)',
  MAX: 'max(a, b)',
  LAND: 'a && b',
  LOR: 'a || b',
  LXOR: '!a != !b',
  BAND: 'a & b',
  BOR: 'a | b',
  BXOR: 'a ^ b',
}

export const KERNEL_NAME = 'combine'

/** OpenCL C for right = left ∘ right, one element a work item. */
export function kernelSource({ op, type }: OpPair): string {
  return `${type === 'float64' ? '#pragma OPENCL EXTENSION cl_khr_fp64 : enable' : ''}
    typedef ${C_TYPES[type]} T;
    typedef ${type.endsWith('64') ? 'ulong' : 'uint'} W;
    kernel void ${KERNEL_NAME}(global const T *restrict left, global T *restrict right) {
      size_t i = get_global_id(0);
      T a = left[i], b = right[i];
      right[i] = (T)(${(type.startsWith('float') ? FLOAT_EXPRESSIONS : INTEGER_EXPRESSIONS)[op.name]});
    }`
}
