import koffi from 'koffi'
import type { TypedArray } from './element.ts'

const LIBRARY_NAMES: Partial<Record<NodeJS.Platform, string>> = { darwin: 'libSystem.B.dylib', win32: 'ucrtbase.dll' }

/** Elsewhere the C library is already among the process's own symbols, whether it is glibc, musl or a BSD's. */
export const libc: ReturnType<typeof koffi.load> = koffi.load(LIBRARY_NAMES[process.platform] ?? null)

/** Copies between raw addresses. */
export const memmove: (to: number, from: number, bytes: number) => void = libc.func(
  'void memmove(uintptr_t, uintptr_t, size_t)',
)

/** glibc copies up to this much with vector loops, and more with the processor's string instruction. */
const VECTOR_COPY_BYTES = 2048

/**
 * As `memmove`, for long stretches. AMD's string instruction runs 20 times slower when the target lies just past the
 * source's place in a page, as `subarray(1)` of one large array does to another.
 */
export function copyBytes(to: number, from: number, bytes: number): void {
  const ahead = (to - from) & 4095
  if (ahead === 0 || ahead >= 16 || (to > from && to < from + bytes) || bytes > 2 ** 20) memmove(to, from, bytes)
  else
    for (let at = 0; at < bytes; at += VECTOR_COPY_BYTES)
      memmove(to + at, from + at, Math.min(VECTOR_COPY_BYTES, bytes - at))
}

/** `memmove` with an array on one side, which spares the call that asks for its address. */
export const memmoveIntoArray: (to: TypedArray, from: number, bytes: number) => void = libc.func(
  'void memmove(void *, uintptr_t, size_t)',
)
export const memmoveFromArray: (to: number, from: TypedArray, bytes: number) => void = libc.func(
  'void memmove(uintptr_t, void *, size_t)',
)

/**
 * Asking koffi takes 90 ns, and an array's address never changes, so the last few small arrays are remembered. A
 * WeakMap would keep none alive, but costs microseconds for each short-lived key.
 */
const REMEMBERED_BUFFER_BYTES = 256 * 1024
const recentArrays: (TypedArray | undefined)[] = [undefined, undefined, undefined, undefined]
const recentAddresses = new Float64Array(recentArrays.length)
let nextSlot = 0

/** Valid only while the caller holds the array. */
export function addressOf(array: TypedArray): number {
  for (let slot = 0; slot < recentArrays.length; slot++) if (recentArrays[slot] === array) return recentAddresses[slot]
  const address = Number(koffi.address(array))
  if (array.buffer.byteLength <= REMEMBERED_BUFFER_BYTES) {
    nextSlot = (nextSlot + 1) % recentArrays.length
    recentArrays[nextSlot] = array
    recentAddresses[nextSlot] = address
  }
  return address
}

/** Offers this core to another thread that is ready to run. */
export const yieldCore: () => void =
  process.platform === 'win32'
    ? koffi.load('kernel32.dll').func('int SwitchToThread()')
    : libc.func('int sched_yield()')

/** Ends the process without teardown, so that no thread's memory is freed while another copies from it. */
export const exitAtOnce = libc.func('void _exit(int)') as unknown as (status: number) => never

const M_TRIM_THRESHOLD = -1
const M_TOP_PAD = -2
const M_MMAP_THRESHOLD = -3
const RETAINED_BYTES = 64 * 2 ** 20
let retaining = false

/**
 * For a process that keeps allocating large arrays. glibc gives freed ones back to the system, and faulting their
 * successors' pages in again costs twice as much as filling them.
 */
export function retainFreedMemory(): void {
  if (retaining) return
  retaining = true
  try {
    const mallopt = libc.func('int mallopt(int, int)')
    mallopt(M_MMAP_THRESHOLD, RETAINED_BYTES / 2)
    mallopt(M_TRIM_THRESHOLD, 2 * RETAINED_BYTES)
    mallopt(M_TOP_PAD, RETAINED_BYTES)
  } catch {
    // Only glibc has these knobs.
  }
}
