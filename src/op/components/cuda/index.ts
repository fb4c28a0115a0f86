import { type OffloadComponent, offloadComponent } from '../../offload.ts'
import { loadCuda } from './api.ts'
import { listDevices } from './device.ts'

export const cuda: OffloadComponent = offloadComponent({
  name: 'cuda',
  priority: 70,
  library: process.platform === 'win32' ? 'nvcuda.dll' : 'libcuda.so.1',
  list: (path) => listDevices(loadCuda(path)),
})
