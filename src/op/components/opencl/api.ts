// The part of OpenCL 1.2 that the component calls. Names and numbers are those of Khronos's cl.h.
import koffi from 'koffi'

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
  TRUE: 1,
} as const

/** These give a status. Handles travel as `uint64_t`. */
const CALLS = {
  GetPlatformIDs: 'uint32_t, void *, void *',
  GetDeviceIDs: 'uint64_t, uint64_t, uint32_t, void *, void *',
  GetDeviceInfo: 'uint64_t, uint32_t, size_t, void *, void *',
  BuildProgram: 'uint64_t, uint32_t, void *, const char *, void *, void *',
  SetKernelArg: 'uint64_t, uint32_t, size_t, void *',
  EnqueueWriteBuffer: 'uint64_t, uint64_t, uint32_t, size_t, size_t, void *, uint32_t, void *, void *',
  EnqueueReadBuffer: 'uint64_t, uint64_t, uint32_t, size_t, size_t, void *, uint32_t, void *, void *',
  EnqueueNDRangeKernel: 'uint64_t, uint64_t, uint32_t, void *, void *, void *, uint32_t, void *, void *',
  Finish: 'uint64_t',
}

/** These give a handle, and write a status through one more argument. */
const CONSTRUCTORS = {
  CreateContext: 'void *, uint32_t, void *, void *, void *',
  CreateCommandQueue: 'uint64_t, uint64_t, uint64_t',
  CreateBuffer: 'uint64_t, uint64_t, size_t, void *',
  CreateProgramWithSource: 'uint64_t, uint32_t, const char **, void *',
  CreateKernel: 'uint64_t, const char *',
}

export type Handle = bigint

/** Each function throws where OpenCL would give a status other than success. */
export type OpenCl = Record<keyof typeof CALLS, (...args: unknown[]) => void> &
  Record<keyof typeof CONSTRUCTORS, (...args: unknown[]) => Handle>

export function loadOpenCl(path: string): OpenCl {
  const library = koffi.load(path)
  const api: Record<string, (...args: unknown[]) => unknown> = {}
  const check = (name: string, status: number): void => {
    if (status !== 0) throw new Error(`cl${name} gave status ${status}`)
  }
  for (const [name, parameters] of Object.entries(CALLS)) {
    const call = library.func(`int cl${name}(${parameters})`)
    api[name] = (...args) => check(name, call(...args))
  }
  for (const [name, parameters] of Object.entries(CONSTRUCTORS)) {
    const call = library.func(`uint64_t cl${name}(${parameters}, void *)`)
    api[name] = (...args) => {
      const status = new Int32Array(1)
      const handle = call(...args, status)
      check(name, status[0])
      return BigInt(handle)
    }
  }
  return api as OpenCl
}
