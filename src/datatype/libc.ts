import koffi from 'koffi'
import type { TypedArray } from './element.ts'

const LIBRARY_NAMES: Partial<Record<NodeJS.Platform, string>> = { darwin: 'libSystem.B.dylib', win32: 'ucrtbase.dll' }

/** Elsewhere the C library is already among the process's own symbols, whether it is glibc, musl or a BSD's. */
export const libc: ReturnType<typeof koffi.load> = koffi.load(LIBRARY_NAMES[process.platform] ?? null)

/** Copies between raw addresses. */
export const memmove: (to: number, from: number, bytes: number) => void = libc.func(
  'void memmove(uintptr_t, uintptr_t, size_t)',
)

/** The same with an array on one side, which spares the call that asks for its address. */
export const memmoveIntoArray: (to: TypedArray, from: number, bytes: number) => void = libc.func(
  'void memmove(void *, uintptr_t, size_t)',
)
export const memmoveFromArray: (to: number, from: TypedArray, bytes: number) => void = libc.func(
  'void memmove(uintptr_t, void *, size_t)',
)

/** Valid only while the caller holds the array. */
export function addressOf(array: TypedArray): number {
  return Number(koffi.address(array))
}

/** Offers this core to another thread that is ready to run. */
export const yieldCore: () => void =
  process.platform === 'win32'
    ? koffi.load('kernel32.dll').func('int SwitchToThread()')
    : libc.func('int sched_yield()')

/** Ends the process without teardown, so that no thread's memory is freed while another copies from it. */
export const exitAtOnce = libc.func('void _exit(int)') as unknown as (status: number) => never
