import type { SettingValue } from './declaration.ts'
import { InputError, readText } from './input.ts'

export const MODEL_FORMAT = 'tsmpi-model'
export const MODEL_VERSION = 1

/** What every reader of a model file needs. The tuner defines the rest. */
export interface ModelHead {
  readonly format: typeof MODEL_FORMAT
  readonly version: typeof MODEL_VERSION
  readonly settings: Readonly<Record<string, SettingValue>>
}

/** Reads a file that `tsmpi tune` wrote. */
export function readModelFile(path: string): ModelHead {
  const text = readText(path, 'model file')
  const refusal = (problem: string) => new InputError(`model file ${path} ${problem}. Make one with "tsmpi tune -o".`)
  let model: Partial<ModelHead> | null
  try {
    model = JSON.parse(text)
  } catch (error) {
    throw refusal(`is not JSON: ${(error as Error).message}`)
  }
  if (model?.format !== MODEL_FORMAT) throw refusal('is not a tsmpi model')
  if (model.version !== MODEL_VERSION)
    throw refusal(`has version ${model.version}, but this tsmpi reads version ${MODEL_VERSION}`)
  if (typeof model.settings !== 'object' || !model.settings) throw refusal('has no "settings"')
  return model as ModelHead
}
