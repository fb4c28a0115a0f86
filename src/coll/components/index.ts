// The built-in collective components.
import { collFramework } from '../component.ts'
import { basic } from './basic.ts'
import { self } from './self.ts'
import { sm } from './sm.ts'

for (const component of [basic, self, sm]) collFramework.register(component)
