// The built-in collective components.
import { collFramework } from '../component.ts'
import { basic } from './basic.ts'
import { inter } from './inter.ts'
import { native } from './native.ts'
import { offload } from './offload.ts'
import { self } from './self.ts'
import { sm } from './sm.ts'

for (const component of [basic, inter, native, offload, self, sm]) collFramework.register(component)
