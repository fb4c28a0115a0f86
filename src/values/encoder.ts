import { types } from 'node:util'
import { Serializer } from 'node:v8'
import { callError, describeValue, MpiError } from '../errors.ts'
import { classesByPrototype, type Registration } from './classes.ts'
import { ERROR_TYPES, Token } from './format.ts'
import { numbersIn } from './number-lists.ts'
import { type Fields, MAX_RECORD_KEYS, recordTypeOf } from './records.ts'
import { TokenWriter } from './token-writer.ts'

/** Some versions of Node make the pool larger than `Buffer.poolSize`. */
const POOL_BYTES = Buffer.allocUnsafe(1).buffer.byteLength
const POOL_SLACK = POOL_BYTES % Buffer.poolSize

/** A program may change the size, and still hold buffers from before. */
function isPoolSize(bytes: number): boolean {
  return bytes === POOL_BYTES || bytes === Buffer.poolSize || bytes === Buffer.poolSize + POOL_SLACK
}

let encodings = 0

function unsendable(what: string, remedy: string): MpiError {
  return callError('ERR_TYPE', `cannot send ${what}. ${remedy}`)
}

/** Encodes one value at a time, as `structuredClone` would see it. */
export class Encoder extends TokenWriter {
  #root: object | undefined = undefined
  /** The index of each object met, once there is a second. */
  #objects: Map<object, number> | undefined = undefined
  #encoding = 0
  #recordTypes = 0

  encode(value: unknown): this {
    this.#encoding = ++encodings
    this.#recordTypes = 0
    this.begin()
    try {
      this.write(value)
    } catch (error) {
      if (!(error instanceof RangeError && error.message.includes('call stack'))) throw error
      throw unsendable('a value that is nested so deeply', 'Flatten it into an array.')
    } finally {
      this.#root = this.#objects = undefined
    }
    this.end()
    return this
  }

  write(value: unknown): void {
    if (typeof value === 'number') this.number(value)
    else if (typeof value === 'string') this.string(value)
    else if (value === null) this.token(Token.NULL)
    else if (typeof value === 'object') this.#object(value)
    else if (typeof value === 'boolean') this.token(value ? Token.TRUE : Token.FALSE)
    else if (value === undefined) this.token(Token.UNDEFINED)
    else if (typeof value === 'bigint') this.token(Token.BIGINT).string(String(value))
    else throw unsendable(`a ${typeof value}`, 'Send data, and import the code on every rank.')
  }

  #object(object: object): void {
    if (this.#root === undefined) this.#root = object
    else {
      this.#objects ??= new Map<object, number>().set(this.#root, 0)
      const index = this.#objects.get(object)
      if (index !== undefined) {
        this.counted(Token.REFERENCE, index)
        return
      }
      this.#objects.set(object, this.#objects.size)
    }
    const prototype = Object.getPrototypeOf(object)
    if (prototype === Object.prototype) this.#record(object as Fields)
    else {
      const registration = classesByPrototype.get(prototype)
      if (registration === undefined) this.#clone(object)
      else this.#instance(object, registration)
    }
  }

  /** Writes an object as `structuredClone` sees it, and says whether that includes its properties. */
  #clone(object: object): boolean {
    if (Array.isArray(object)) this.#array(object)
    else if (Object.prototype.toString.call(object) === '[object Object]') this.#record(object as Fields)
    else return this.#exotic(object)
    return true
  }

  #exotic(object: object): boolean {
    if (ArrayBuffer.isView(object)) this.#arrayView(object)
    else if (types.isAnyArrayBuffer(object)) this.#buffer(object)
    else if (types.isMap(object)) {
      this.counted(Token.MAP, object.size)
      for (const [key, value] of [...Map.prototype.entries.call(object)]) {
        this.write(key)
        this.write(value)
      }
    } else if (types.isSet(object)) this.#list(Token.SET, [...Set.prototype.values.call(object)])
    else if (types.isNativeError(object)) {
      this.token(Token.ERROR).write(Object.hasOwn(ERROR_TYPES, object.name) ? object.name : 'Error')
      this.#properties(object, ['stack', ...['message', 'cause'].filter((key) => Object.hasOwn(object, key))])
    } else if (types.isDate(object)) this.token(Token.DATE).number(Date.prototype.getTime.call(object))
    else if (types.isRegExp(object) || (types.isBoxedPrimitive(object) && !types.isSymbolObject(object))) {
      this.#builtIn(object)
    } else {
      if (!clonesPlainly(object)) throw unsendable(describeValue(object), 'Send the data that it holds instead.')
      this.#record(object as Fields)
      return true
    }
    return false
  }

  #instance(object: object, { name, encode }: Registration): void {
    this.token(encode ? Token.CUSTOM : Token.INSTANCE).write(name)
    if (encode) this.write(encode(object))
    else this.#properties(object, this.#clone(object) || ArrayBuffer.isView(object) ? [] : Object.keys(object))
  }

  #record(object: Fields): void {
    const keys = Object.keys(object)
    if (keys.length > MAX_RECORD_KEYS) {
      this.token(Token.DICTIONARY).#properties(object, keys)
      return
    }
    const type = recordTypeOf(keys)
    if (type.lastEncoding === this.#encoding) this.counted(Token.RECORD, type.index)
    else {
      type.lastEncoding = this.#encoding
      type.index = this.#recordTypes++
      this.token(Token.NEW_RECORD).words(type.signature)
    }
    type.write(object, this)
  }

  #properties(object: object, keys: readonly string[]): void {
    this.write(keys.length)
    for (const key of keys) {
      this.write(key)
      this.write((object as Fields)[key])
    }
  }

  #array(array: unknown[]): void {
    const numbers = numbersIn(array)
    if (numbers !== undefined) {
      this.token(Token.NUMBERS).bytes(new Uint8Array(numbers.buffer))
      return
    }
    // Object.keys would find holes and named properties too, but makes a string of every index.
    const values = Object.values(array)
    if (
      values.length === array.length &&
      (!array.includes(undefined) || Object.keys(array).at(-1) === String(array.length - 1))
    ) {
      this.#list(Token.ARRAY, values)
    } else {
      this.counted(Token.SPARSE_ARRAY, array.length)
      this.#properties(array, Object.keys(array))
    }
  }

  #list(token: number, values: readonly unknown[]): void {
    this.counted(token, values.length)
    for (let i = 0; i < values.length; i++) this.write(values[i])
  }

  #arrayView(view: ArrayBufferView): void {
    const { buffer, byteOffset } = view
    if ((buffer as ArrayBuffer).resizable) {
      this.#builtIn(view)
      return
    }
    // Small Node buffers are cut from a pool, the rest of which is other people's data.
    const pooled = Buffer.isBuffer(view) && isPoolSize(buffer.byteLength) && !types.isSharedArrayBuffer(buffer)
    this.token(Token.VIEW).write((view as Uint8Array)[Symbol.toStringTag])
    this.write(pooled ? 0 : byteOffset)
    this.write(types.isDataView(view) ? view.byteLength : (view as Uint8Array).length)
    this.write(pooled ? buffer.slice(byteOffset, byteOffset + view.byteLength) : buffer)
  }

  #buffer(buffer: ArrayBufferLike): void {
    if (types.isSharedArrayBuffer(buffer)) {
      throw unsendable('a SharedArrayBuffer', 'Share memory through allocateSharedWindow, or send a copy from slice().')
    }
    if (buffer.resizable || buffer.byteLength === 0) this.#builtIn(buffer)
    else this.token(Token.BUFFER).bytes(new Uint8Array(buffer))
  }

  #builtIn(object: object): void {
    const serializer = new Serializer()
    serializer.writeHeader()
    try {
      serializer.writeValue(object)
    } catch (cause) {
      throw new MpiError('ERR_BUFFER', `a value cannot be sent: ${(cause as Error).message}`, { cause })
    }
    this.token(Token.BUILT_IN).bytes(serializer.releaseBuffer())
  }
}

/**
 * Whether an object that has a tag of its own is, to `structuredClone`, an ordinary one. One without fields keeps its
 * state hidden, as a URL does, and Node 20 would clone it as `{}`.
 */
function clonesPlainly(object: object): boolean {
  try {
    return Object.keys(object).length > 0 && Object.getPrototypeOf(structuredClone(object)) === Object.prototype
  } catch {
    return false
  }
}
