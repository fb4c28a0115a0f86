import { world } from 'tsmpi'

world.barrier()
