// The library's control variables (MPI 4.1, section 15.3.6).
import { MpiError } from '../../errors.ts'
import { bind, library, MPI, OUT, OUT_INT, outInt } from './libmpi.ts'

const indexOf = bind('T_cvar_get_index', 'pp')
const open = library.handle.func('int MPI_T_cvar_handle_alloc(int, void *, _Out_ intptr_t *, void *)')
const write = bind('T_cvar_write', 'ap')
const close = bind('T_cvar_handle_free', 'p')

bind('T_init_thread', 'ip')(MPI.THREAD_FUNNELED, OUT_INT)

/** Sets an integer variable. Open MPI reads those of its collectives whenever it makes a communicator. */
export function writeControl(name: string, value: number): void {
  const handle = [0]
  const failed =
    indexOf(Buffer.from(`${name}\0`), OUT_INT) ||
    open(outInt(), 0, handle, OUT) ||
    write(handle[0], Int32Array.of(value)) ||
    close(BigInt64Array.of(BigInt(handle[0])))
  if (failed) throw new MpiError('ERR_OTHER', `${library.version} does not let ${name} change while it runs.`)
}
