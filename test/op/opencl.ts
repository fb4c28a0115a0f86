import { loadOpenCl } from '../../src/op/components/opencl/api.ts'
import { findDevices } from '../../src/op/components/opencl/device.ts'

export function hasOpenCl() {
  try {
    return findDevices(loadOpenCl('libOpenCL.so.1')).length > 0
  } catch {
    return false
  }
}
