import { addressOf } from '../../datatype/libc.ts'
import { copy, DESCRIPTOR_WORDS, Region } from '../../datatype/region.ts'
import { Scratch } from '../../datatype/scratch.ts'
import type { Context, Operation } from '../../engine/engine.ts'
import { residentScratch } from '../../op/components/simd/workspace.ts'
import type { Reducer } from '../../op/reducer.ts'
import type { Call } from '../call.ts'
import type { Runner } from '../component.ts'
import { Fingerprint } from '../fingerprint.ts'

/** Partial results of this size stay in the first-level cache. */
const CHUNK_BYTES = 16 * 1024
const DESCRIPTION_BYTES = 2 * DESCRIPTOR_WORDS * 8
const NO_DATA = new Region()
/** Buffers of calls that failed, which a peer may still be reading. */
const abandoned: Region[] = []

/**
 * A long reduction. The ranks tell each other where their buffers are; each then folds one slice straight out of
 * all the inputs, in rank order. Every byte of the result is computed once, so all ranks get the same bits.
 */
export class SlicedReduction implements Runner {
  readonly #channel: Context
  readonly #call: Call
  readonly #reducer: Reducer
  readonly #fingerprint: Fingerprint
  /** Where each rank's slice starts, and the last one ends. */
  readonly #edges: number[]
  readonly #inputs: Region[]
  readonly #outputs: Region[]
  /** This rank's description, then a peer's. */
  readonly #words = new Float64Array(4 * DESCRIPTOR_WORDS)
  readonly #wordsAddress = addressOf(this.#words)
  readonly #told = new Region()
  readonly #heard = new Region()
  readonly #sends: Operation[] = []

  constructor(context: Context, call: Call) {
    const { members } = context
    this.#channel = context.internal()
    this.#call = call
    this.#reducer = call.reducer as Reducer
    this.#fingerprint = new Fingerprint(call)
    const { itemBytes } = this.#reducer
    const evenEdge = (rank: number): number => Math.floor((call.bytes / itemBytes / members.length) * rank) * itemBytes
    this.#edges = [...members.map((_, rank) => call.sendBlocks?.offsets[rank] ?? evenEdge(rank)), call.bytes]
    this.#inputs = members.map(() => new Region())
    this.#outputs = members.map(() => new Region())
  }

  run(send: Region, recv: Region, tag: number): void {
    const { rank } = this.#channel
    const input = this.#call.inPlace ? recv : send
    try {
      this.#introduce(input, recv, tag)
      this.#reduce(recv, tag)
    } catch (error) {
      abandoned.push(new Region().slice(input, 0, 0), new Region().slice(recv, 0, 0))
      throw error
    } finally {
      this.#inputs[rank].release()
      this.#outputs[rank].release()
    }
  }

  #reduce(recv: Region, tag: number): void {
    const { collective, root, inPlace } = this.#call
    const { rank, members } = this.#channel
    const edges = this.#edges
    const start = edges[rank]
    const bytes = edges[rank + 1] - start
    if (collective === 'scan' || collective === 'exscan') this.#prefixes(start, bytes, collective === 'exscan')
    else if (collective === 'reduce') this.#fold(start, bytes, this.#outputs[root], start)
    else if (collective === 'allreduce' || inPlace) this.#fold(start, bytes, recv, start)
    else this.#fold(start, bytes, recv, 0)
    this.#meet(NO_DATA, NO_DATA, tag)

    if (collective === 'allreduce') {
      for (let distance = 1; distance < members.length; distance++) {
        const peer = (rank + distance) % members.length
        copy(recv, edges[peer], this.#outputs[peer], edges[peer], edges[peer + 1] - edges[peer])
      }
      this.#meet(NO_DATA, NO_DATA, tag)
    } else if (inPlace && start > 0 && collective.startsWith('reduceScatter')) this.#moveToFront(recv, start, bytes)
  }

  /** A copy that meets a NaN starts again, so its two sides must not overlap. */
  #moveToFront(data: Region, start: number, bytes: number): void {
    if (start >= bytes) copy(data, 0, data, start, bytes)
    else {
      this.#inChunks(bytes, (done, length, scratch) => {
        copy(scratch, 0, data, start + done, length)
        copy(data, done, scratch, 0, length)
      })
    }
  }

  #fold(start: number, bytes: number, out: Region, outOffset: number): void {
    const inputs = this.#inputs
    const reducer = this.#reducer
    const last = inputs.length - 1
    if (last === 1) {
      reducer.combine(inputs[0], start, inputs[1], start, out, outOffset, bytes)
      return
    }
    this.#inChunks(bytes, (done, length, partial) => {
      const at = start + done
      reducer.combine(inputs[0], at, inputs[1], at, partial, 0, length)
      for (let peer = 2; peer < last; peer++) reducer.combine(partial, 0, inputs[peer], at, partial, 0, length)
      reducer.combine(partial, 0, inputs[last], at, out, outOffset + done, length)
    })
  }

  /** Writes this slice of every rank's result. Each input is read before its rank's output is written over it. */
  #prefixes(start: number, bytes: number, exclusive: boolean): void {
    const inputs = this.#inputs
    const outputs = this.#outputs
    this.#inChunks(bytes, (done, length, partials) => {
      const at = start + done
      copy(partials, 0, inputs[0], at, length)
      if (!exclusive) copy(outputs[0], at, partials, 0, length)
      for (let peer = 1; peer < inputs.length; peer++) {
        const before = peer % 2 === 1 ? 0 : length
        const after = length - before
        if (!exclusive || peer < inputs.length - 1)
          this.#reducer.combine(partials, before, inputs[peer], at, partials, after, length)
        copy(outputs[peer], at, partials, exclusive ? before : after, length)
      }
    })
  }

  /** The scratch has room for two chunks. */
  #inChunks(bytes: number, visit: (done: number, length: number, scratch: Region) => void): void {
    const { itemBytes } = this.#reducer
    const chunk = Math.ceil(CHUNK_BYTES / itemBytes) * itemBytes
    const scratch = Scratch.borrow(2 * chunk)
    const { kind } = this.#reducer.type
    const region = residentScratch(2 * chunk, kind) ?? scratch.as(kind)
    for (let done = 0; done < bytes; done += chunk) visit(done, Math.min(chunk, bytes - done), region)
    scratch.giveBack()
  }

  #introduce(input: Region, output: Region, tag: number): void {
    const { rank } = this.#channel
    input.describe(this.#words, 0)
    output.describe(this.#words, DESCRIPTOR_WORDS)
    // The description travels as the input's kind, so that the engine compares the ranks' element types.
    this.#told.bindAddress(this.#wordsAddress, DESCRIPTION_BYTES, input.kind)
    this.#heard.bindAddress(this.#wordsAddress + DESCRIPTION_BYTES, DESCRIPTION_BYTES, input.kind)
    this.#inputs[rank].slice(input, 0, input.bytes)
    this.#outputs[rank].slice(output, 0, output.bytes)
    this.#meet(this.#told, this.#heard, tag)
  }

  /** Tells every rank something, or just that this one has got here, and hears the same from each. */
  #meet(told: Region, heard: Region, tag: number): void {
    const channel = this.#channel
    const { rank, members } = channel
    const size = members.length
    for (let distance = 1; distance < size; distance++) {
      const peer = (rank + size - distance) % size
      this.#fingerprint.mark(channel)
      this.#sends[distance] = channel.isend(told, peer, tag, false)
    }
    for (let distance = 1; distance < size; distance++) {
      const peer = (rank + distance) % size
      this.#fingerprint.mark(channel)
      channel.recv(heard, peer, tag)
      if (heard === NO_DATA) continue
      this.#inputs[peer].adopt(this.#words, 2 * DESCRIPTOR_WORDS, this.#call.bytes, heard.kind)
      this.#outputs[peer].adopt(this.#words, 3 * DESCRIPTOR_WORDS, this.#call.bytes, heard.kind)
    }
    for (let distance = 1; distance < size; distance++) channel.engine.wait(this.#sends[distance])
  }
}
