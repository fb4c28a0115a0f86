export { ANY_SOURCE, ANY_TAG, PROC_NULL } from './engine/engine.ts'
export { type ErrorCode, MpiError } from './errors.ts'
