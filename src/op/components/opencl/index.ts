import { type OffloadComponent, offloadComponent } from '../../offload.ts'
import { loadOpenCl } from './api.ts'
import { listDevices } from './device.ts'

const LOADERS: Partial<Record<NodeJS.Platform, string>> = {
  darwin: '/System/Library/Frameworks/OpenCL.framework/OpenCL',
  win32: 'OpenCL.dll',
}

export const opencl: OffloadComponent = offloadComponent({
  name: 'opencl',
  priority: 60,
  library: LOADERS[process.platform] ?? 'libOpenCL.so.1',
  list: (path) => listDevices(loadOpenCl(path)),
})
