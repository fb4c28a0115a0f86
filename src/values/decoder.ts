import { Deserializer } from 'node:v8'
import { callError } from '../errors.ts'
import { classesByName, type Registration } from './classes.ts'
import { type Encoded, ERROR_TYPES, LARGE_BYTES, TABLE_AT, TEXT_AT, TOKENS_AT, Token } from './format.ts'
import { listOf } from './number-lists.ts'
import { define, type RecordType, recordTypeAt } from './records.ts'

type ViewType = new (buffer: ArrayBuffer, byteOffset: number, length: number) => ArrayBufferView

/** Stands for an object that cannot be made until its contents have been read. */
const UNFINISHED = Symbol()

function encodingOf(wide: unknown): BufferEncoding {
  return wide ? 'utf16le' : 'latin1'
}

/** Makes the value. It takes over the large buffers, each of which must be the whole of its own memory. */
export function decode(encoded: Encoded): unknown {
  return new Decoder(encoded).read()
}

class Decoder {
  readonly #head: Buffer
  readonly #view: DataView
  readonly #large: readonly Uint8Array[]
  readonly #text: string
  readonly #objects: unknown[] = []
  readonly #recordTypes: RecordType[] = []
  #at: number = TOKENS_AT
  #textAt = 0
  #largeAt = 0

  constructor({ head, view, large }: Encoded) {
    const start = view.getUint32(TEXT_AT, true)
    const end = view.getUint32(TABLE_AT, true)
    this.#head = head
    this.#view = view
    this.#large = large
    this.#text = start === end ? '' : head.toString(encodingOf(head[start] === Token.TRUE), start + 1, end)
  }

  remember<T>(object: T): T {
    this.#objects.push(object)
    return object
  }

  read(): unknown {
    const token = this.#head[this.#at++]
    switch (token) {
      case Token.INTEGER:
        return this.#count() | 0
      case Token.NUMBER:
        this.#at += 8
        return this.#view.getFloat64(this.#at - 8, true)
      case Token.STRING: {
        const start = this.#textAt
        this.#textAt += this.#count()
        return this.#text.slice(start, this.#textAt)
      }
      case Token.RECORD:
        return this.#recordTypes[this.#count()].read(this)
      case Token.FALSE:
        return false
      case Token.TRUE:
        return true
      case Token.NULL:
        return null
      case Token.UNDEFINED:
        return undefined
      case Token.ARRAY: {
        const array: unknown[] = this.remember([])
        for (let left = this.#count(); left > 0; left--) array.push(this.read())
        return array
      }
      case Token.NEW_RECORD: {
        const type = recordTypeAt(this.#view, this.#at)
        this.#at += 4 * type.signature.length
        this.#recordTypes.push(type)
        return type.read(this)
      }
      default:
        return this.#readRare(token)
    }
  }

  #readRare(token: number): unknown {
    switch (token) {
      case Token.BIGINT:
        return BigInt(this.read() as string)
      case Token.LONG_STRING: {
        const encoding = encodingOf(this.read())
        return Buffer.from(this.#bytes()).toString(encoding)
      }
      case Token.REFERENCE: {
        const object = this.#objects[this.#count()]
        if (object === UNFINISHED)
          throw callError('ERR_TYPE', "got an instance that its class's encode() made a part of itself.")
        return object
      }
      case Token.DICTIONARY:
        return this.#properties(this.remember({}), true)
      case Token.SPARSE_ARRAY:
        return this.#properties(this.remember(new Array(this.#count())), true)
      case Token.MAP: {
        const map = this.remember(new Map())
        for (let left = this.#count(); left > 0; left--) map.set(this.read(), this.read())
        return map
      }
      case Token.SET: {
        const set = this.remember(new Set())
        for (let left = this.#count(); left > 0; left--) set.add(this.read())
        return set
      }
      case Token.NUMBERS:
        return this.remember(listOf(new Float64Array(this.#bytes())))
      case Token.DATE:
        return this.remember(new Date(this.read() as number))
      case Token.BUFFER:
        return this.remember(this.#bytes())
      case Token.VIEW:
        return this.#afterContents(() => {
          const Type = (globalThis as unknown as Record<string, ViewType>)[this.read() as string]
          const byteOffset = this.read() as number
          const length = this.read() as number
          return new Type(this.read() as ArrayBuffer, byteOffset, length)
        })
      case Token.ERROR:
        return this.#properties(this.remember(new (ERROR_TYPES[this.read() as string] ?? Error)()), false)
      case Token.BUILT_IN: {
        const deserializer = new Deserializer(new Uint8Array(this.#bytes()))
        deserializer.readHeader()
        return this.remember(deserializer.readValue())
      }
      case Token.INSTANCE: {
        const { prototype } = this.#registration()
        return Object.setPrototypeOf(this.#properties(this.read() as object, true), prototype)
      }
      default: {
        const { decode, name } = this.#registration()
        if (decode === undefined)
          throw callError('ERR_TYPE', `got an encoded ${name}. Give registerClass its decode on this rank too.`)
        return this.#afterContents(() => decode(this.read()))
      }
    }
  }

  #afterContents(make: () => object): unknown {
    const index = this.#objects.push(UNFINISHED) - 1
    this.#objects[index] = make()
    return this.#objects[index]
  }

  #registration(): Registration {
    const name = this.read() as string
    const registration = classesByName.get(name)
    if (registration === undefined)
      throw callError('ERR_TYPE', `got an instance of ${name}. Call registerClass(${name}) on this rank too.`)
    return registration
  }

  #properties(object: object, enumerable: boolean): object {
    for (let left = this.read() as number; left > 0; left--)
      define(object, this.read() as string, this.read(), enumerable)
    return object
  }

  #bytes(): ArrayBuffer {
    const length = this.read() as number
    if (length >= LARGE_BYTES) return this.#large[this.#largeAt++].buffer as ArrayBuffer
    this.#at += length
    const end = this.#head.byteOffset + this.#at
    return this.#head.buffer.slice(end - length, end) as ArrayBuffer
  }

  #count(): number {
    this.#at += 4
    return this.#view.getUint32(this.#at - 4, true)
  }
}
