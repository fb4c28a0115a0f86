// The built-in collective components.
import { collFramework } from '../component.ts'
import { basic } from './basic.ts'
import { hierarch } from './hierarch.ts'
import { inter } from './inter.ts'
import { model } from './model.ts'
import { native } from './native.ts'
import { offload } from './offload.ts'
import { self } from './self.ts'
import { sm } from './sm.ts'
import { sync } from './sync.ts'
import { tuned } from './tuned.ts'

for (const component of [basic, hierarch, inter, model, native, offload, self, sm, sync, tuned])
  collFramework.register(component)
