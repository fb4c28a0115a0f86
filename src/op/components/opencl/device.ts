import type { TypedArray } from '../../../datatype/element.ts'
import type { OpPair } from '../../component.ts'
import { DEVICE_CHUNK_BYTES, type Device } from '../../offload.ts'
import { CL, type Handle, type OpenCl } from './api.ts'
import { KERNEL_NAME, kernelSource } from './source.ts'

const EXACT_FLOATS = CL.FP_DENORM | CL.FP_INF_NAN | CL.FP_ROUND_TO_NEAREST
/** Launches cover a multiple of this, so that the driver can pick a good work-group size whatever the count. */
const WORK_GRAIN = 4096
const MOST_HANDLES = 64

/** The devices of the best type on offer: GPUs, then other accelerators, then processors. */
export function findDevices(cl: OpenCl): Handle[] {
  const platforms = list((...out) => cl.GetPlatformIDs(...out))
  for (const type of [CL.DEVICE_TYPE_GPU, CL.DEVICE_TYPE_ACCELERATOR, CL.DEVICE_TYPE_CPU]) {
    const devices = platforms.flatMap((platform) => list((...out) => cl.GetDeviceIDs(platform, type, ...out)))
    if (devices.length > 0) return devices
  }
  return []
}

/** OpenCL reports an empty list as an error. */
function list(query: (room: number, handles: BigUint64Array, count: Uint32Array) => void): Handle[] {
  const handles = new BigUint64Array(MOST_HANDLES)
  const count = new Uint32Array(1)
  try {
    query(MOST_HANDLES, handles, count)
  } catch {
    return []
  }
  return [...handles.subarray(0, count[0])]
}

function info(cl: OpenCl, id: Handle, name: number): Buffer {
  const value = Buffer.alloc(1024)
  cl.GetDeviceInfo(id, name, value.length, value, null)
  return value
}

export function deviceName(cl: OpenCl, id: Handle): string {
  return info(cl, id, CL.DEVICE_NAME).toString().split('\0')[0]
}

/** A context, a queue and two buffers, which last as long as the process. */
export class OpenClDevice implements Device {
  readonly name: string
  readonly #cl: OpenCl
  readonly #context: Handle
  readonly #queue: Handle
  readonly #left: Handle
  readonly #right: Handle
  readonly #littleEndian: boolean
  readonly #floatConfigs: Readonly<Record<string, number>>
  readonly #kernels = new Map<OpPair, Handle>()

  constructor(cl: OpenCl, id: Handle) {
    this.name = deviceName(cl, id)
    this.#littleEndian = info(cl, id, CL.DEVICE_ENDIAN_LITTLE).readUInt32LE() === CL.TRUE
    this.#floatConfigs = {
      float32: info(cl, id, CL.DEVICE_SINGLE_FP_CONFIG).readUInt32LE(),
      float64: info(cl, id, CL.DEVICE_DOUBLE_FP_CONFIG).readUInt32LE(),
    }
    this.#cl = cl
    this.#context = cl.CreateContext(null, 1, BigUint64Array.of(id), null, null)
    this.#queue = cl.CreateCommandQueue(this.#context, id, 0)
    this.#left = cl.CreateBuffer(this.#context, CL.MEM_READ_WRITE, DEVICE_CHUNK_BYTES, null)
    this.#right = cl.CreateBuffer(this.#context, CL.MEM_READ_WRITE, DEVICE_CHUNK_BYTES, null)
  }

  supports({ type }: OpPair): boolean {
    return this.#littleEndian && ((this.#floatConfigs[type] ?? EXACT_FLOATS) & EXACT_FLOATS) === EXACT_FLOATS
  }

  upload(left: TypedArray, right: TypedArray): void {
    this.#cl.EnqueueWriteBuffer(this.#queue, this.#left, CL.TRUE, 0, left.byteLength, left, 0, null, null)
    this.#cl.EnqueueWriteBuffer(this.#queue, this.#right, CL.TRUE, 0, right.byteLength, right, 0, null, null)
  }

  compute(pair: OpPair, count: number): void {
    const kernel = this.#kernels.get(pair) ?? this.#compile(pair)
    const workItems = BigUint64Array.of(BigInt(Math.ceil(count / WORK_GRAIN) * WORK_GRAIN))
    this.#cl.EnqueueNDRangeKernel(this.#queue, kernel, 1, null, workItems, null, 0, null, null)
    this.#cl.Finish(this.#queue)
  }

  download(result: TypedArray): void {
    this.#cl.EnqueueReadBuffer(this.#queue, this.#right, CL.TRUE, 0, result.byteLength, result, 0, null, null)
  }

  #compile(pair: OpPair): Handle {
    const cl = this.#cl
    const program = cl.CreateProgramWithSource(this.#context, 1, [kernelSource(pair)], null)
    cl.BuildProgram(program, 0, null, '', null, null)
    const kernel = cl.CreateKernel(program, KERNEL_NAME)
    cl.SetKernelArg(kernel, 0, 8, BigUint64Array.of(this.#left))
    cl.SetKernelArg(kernel, 1, 8, BigUint64Array.of(this.#right))
    this.#kernels.set(pair, kernel)
    return kernel
  }
}
