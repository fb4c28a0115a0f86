// The part of OpenCL 1.2 that the component calls. Names and numbers are those of Khronos's cl.h.
import { bindCalls, type Calls, checkStatus, type Handle, loadDriver, mapCalls } from '../../driver.ts'

export const CL = {
  DEVICE_TYPE_CPU: 1 << 1,
  DEVICE_TYPE_GPU: 1 << 2,
  DEVICE_TYPE_ACCELERATOR: 1 << 3,
  DEVICE_SINGLE_FP_CONFIG: 0x101b,
  DEVICE_ENDIAN_LITTLE: 0x1026,
  DEVICE_NAME: 0x102b,
  DEVICE_DOUBLE_FP_CONFIG: 0x1032,
  FP_DENORM: 1 << 0,
  FP_INF_NAN: 1 << 1,
  FP_ROUND_TO_NEAREST: 1 << 2,
  MEM_READ_WRITE: 1 << 0,
  MEM_ALLOC_HOST_PTR: 1 << 4,
  MAP_READ: 1 << 0,
  MAP_WRITE: 1 << 1,
  FALSE: 0,
  TRUE: 1,
} as const

/** These give a status. */
const CALLS = {
  GetPlatformIDs: 'uint32_t, void *, void *',
  GetDeviceIDs: 'uint64_t, uint64_t, uint32_t, void *, void *',
  GetDeviceInfo: 'uint64_t, uint32_t, size_t, void *, void *',
  BuildProgram: 'uint64_t, uint32_t, void *, const char *, void *, void *',
  SetKernelArg: 'uint64_t, uint32_t, size_t, void *',
  EnqueueWriteBuffer: 'uint64_t, uint64_t, uint32_t, size_t, size_t, uintptr_t, uint32_t, void *, void *',
  EnqueueReadBuffer: 'uint64_t, uint64_t, uint32_t, size_t, size_t, uintptr_t, uint32_t, void *, void *',
  EnqueueNDRangeKernel: 'uint64_t, uint64_t, uint32_t, void *, void *, void *, uint32_t, void *, void *',
  Finish: 'uint64_t',
}

/** These give a handle, and write a status through one more argument. */
const CONSTRUCTORS = {
  CreateContext: 'void *, uint32_t, void *, void *, void *',
  CreateCommandQueue: 'uint64_t, uint64_t, uint64_t',
  CreateBuffer: 'uint64_t, uint64_t, size_t, void *',
  EnqueueMapBuffer: 'uint64_t, uint64_t, uint32_t, uint64_t, size_t, size_t, uint32_t, void *, void *',
  CreateProgramWithSource: 'uint64_t, uint32_t, const char **, void *',
  CreateKernel: 'uint64_t, const char *',
}

export type OpenCl = Calls<typeof CALLS> & Calls<typeof CONSTRUCTORS, Handle>

export function loadOpenCl(path: string): OpenCl {
  const library = loadDriver(path)
  const constructors = mapCalls(CONSTRUCTORS, (parameters, name) => {
    const call = library.func(`uint64_t cl${name}(${parameters}, void *)`)
    return (...args): Handle => {
      const status = new Int32Array(1)
      const handle = call(...args, status)
      checkStatus(`cl${name}`, status[0])
      return BigInt(handle)
    }
  })
  return { ...bindCalls(library, 'cl', CALLS), ...constructors }
}
