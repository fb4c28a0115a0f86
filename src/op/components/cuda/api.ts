// The part of CUDA's driver interface that the component calls. Names and numbers are those of NVIDIA's cuda.h.
import { bindCalls, type Calls, type Handle, loadDriver } from '../../driver.ts'

export const STREAM_NON_BLOCKING = 1

const CALLS = {
  Init: 'uint32_t',
  DeviceGetCount: 'void *',
  DeviceGet: 'void *, int',
  DeviceGetName: 'void *, int, int',
  DevicePrimaryCtxRetain: 'void *, int',
  CtxPushCurrent_v2: 'uint64_t',
  CtxPopCurrent_v2: 'void *',
  StreamCreate: 'void *, uint32_t',
  StreamSynchronize: 'uint64_t',
  MemAlloc_v2: 'void *, size_t',
  MemAllocHost_v2: 'void *, size_t',
  MemHostRegister_v2: 'uintptr_t, size_t, uint32_t',
  MemHostUnregister: 'uintptr_t',
  MemcpyHtoDAsync_v2: 'uint64_t, uintptr_t, size_t, uint64_t',
  MemcpyDtoHAsync_v2: 'uintptr_t, uint64_t, size_t, uint64_t',
  ModuleLoadData: 'void *, const char *',
  ModuleGetFunction: 'void *, uint64_t, const char *',
  LaunchKernel: `uint64_t, ${'uint32_t, '.repeat(7)} uint64_t, void *, void *`,
}

export type Cuda = Calls<typeof CALLS>

export function loadCuda(path: string): Cuda {
  const cu = bindCalls(loadDriver(path), 'cu', CALLS)
  cu.Init(0)
  return cu
}

/** What a call writes through its first argument. CUDA runs only on little-endian hosts, so an `int` fits too. */
export function output(call: (...args: unknown[]) => void, ...args: unknown[]): Handle {
  const value = new BigUint64Array(1)
  call(value, ...args)
  return value[0]
}
