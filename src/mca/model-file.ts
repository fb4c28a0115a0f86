import { InputError, readText } from './input.ts'

export const MODEL_FORMAT = 'tsmpi-model'
export const MODEL_VERSION = 1

/** Says whether a value from a file has the right form. */
export type Form = (value: unknown) => boolean

export const isAmount: Form = (value) => Number.isFinite(value) && (value as number) >= 0
export const isCount: Form = (value) => Number.isSafeInteger(value) && (value as number) >= 0
export const isText: Form = (value) => typeof value === 'string'

export function optional(form: Form): Form {
  return (value) => value === undefined || form(value)
}

export function listOf(form: Form): Form {
  return (value) => Array.isArray(value) && value.every(form)
}

export function objectWith(forms: Readonly<Record<string, Form>>): Form {
  return (value) =>
    typeof value === 'object' &&
    value !== null &&
    Object.entries(forms).every(([key, form]) => form(Reflect.get(value, key)))
}

/** Reads the parts that `forms` names of a file that `tsmpi tune` wrote. Each layer knows only its own. */
export function readModelFile<Parts>(path: string, forms: Record<keyof Parts & string, Form>): Parts {
  const text = readText(path, 'model file')
  const refusal = (problem: string) => new InputError(`model file ${path} ${problem}. Make one with "tsmpi tune -o".`)
  let model: Record<string, unknown> | null
  try {
    model = JSON.parse(text)
  } catch (error) {
    throw refusal(`is not JSON: ${(error as Error).message.replace(/\s+/g, ' ')}`)
  }
  if (model?.format !== MODEL_FORMAT) throw refusal('is not a tsmpi model')
  if (model.version !== MODEL_VERSION)
    throw refusal(`has version ${JSON.stringify(model.version)}, but this tsmpi reads version ${MODEL_VERSION}`)
  for (const [key, form] of Object.entries<Form>(forms)) if (!form(model[key])) throw refusal(`has no valid "${key}"`)
  return model as Parts
}
