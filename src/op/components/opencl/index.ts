import { current } from '../../../errors.ts'
import { declareSetting, jobSettings } from '../../../mca/settings.ts'
import type { OpComponent } from '../../component.ts'
import { offloadComponent } from '../../offload.ts'
import { loadOpenCl } from './api.ts'
import { deviceName, findDevices, OpenClDevice } from './device.ts'

const LOADERS: Partial<Record<NodeJS.Platform, string>> = {
  darwin: '/System/Library/Frameworks/OpenCL.framework/OpenCL',
  win32: 'OpenCL.dll',
}

const library = declareSetting('op_opencl_library', {
  type: 'string',
  default: LOADERS[process.platform] ?? 'libOpenCL.so.1',
  help: 'The OpenCL loader',
})

export const opencl: OpComponent = offloadComponent('opencl', 60, () => {
  const cl = loadOpenCl(jobSettings.get(library))
  const devices = findDevices(cl)
  // Ranks on one host are usually consecutive, so they spread over its devices.
  return devices.length === 0 ? undefined : new OpenClDevice(cl, devices[current.rank % devices.length])
})

/** The names of the devices that `opencl` would choose among. It loads the driver, which is slow. */
export function openClDevices(): string[] {
  try {
    const cl = loadOpenCl(jobSettings.get(library))
    return findDevices(cl).map((id) => deviceName(cl, id))
  } catch {
    return []
  }
}
