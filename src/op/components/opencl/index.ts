import { current } from '../../../errors.ts'
import { declareSetting, jobSettings } from '../../../mca/settings.ts'
import type { OpComponent } from '../../component.ts'
import { withDriverLock } from '../../driver-lock.ts'
import { offloadComponent } from '../../offload.ts'
import { type Handle, loadOpenCl, type OpenCl } from './api.ts'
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

/** Kept for good: koffi unloads a library that is collected, and the driver has threads running in it. */
let loader: OpenCl | undefined

function withDevices<T>(use: (cl: OpenCl, devices: Handle[]) => T): T {
  return withDriverLock(() => {
    loader ??= loadOpenCl(jobSettings.get(library))
    return use(loader, findDevices(loader))
  })
}

export const opencl: OpComponent = offloadComponent('opencl', 60, () =>
  // Ranks on one host are usually consecutive, so they spread over its devices.
  withDevices((cl, ids) => (ids.length === 0 ? undefined : new OpenClDevice(cl, ids[current.rank % ids.length]))),
)

/** The names of the devices that `opencl` would choose among. It loads the driver, which is slow. */
export function openClDevices(): string[] {
  try {
    return withDevices((cl, ids) => ids.map((id) => deviceName(cl, id)))
  } catch {
    return []
  }
}
