export type SettingValue = number | boolean | string

export interface Declaration<T extends SettingValue> {
  readonly type: 'integer' | 'boolean' | 'string'
  readonly default: T
  readonly help: string
}

export interface Setting<T extends SettingValue = SettingValue> extends Declaration<T> {
  readonly name: string
}

const declared = new Map<string, Setting>()

/** Declares a setting, once, beside the code that it governs. */
export function declareSetting(name: string, declaration: Declaration<number>): Setting<number>
export function declareSetting(name: string, declaration: Declaration<boolean>): Setting<boolean>
export function declareSetting(name: string, declaration: Declaration<string>): Setting<string>
export function declareSetting(name: string, declaration: Declaration<SettingValue>): Setting {
  const setting = { name, ...declaration }
  declared.set(name, setting)
  return setting
}

/** The values in force for the job, or for one communicator. Read them when setting up, never on each call. */
export class Settings {
  readonly #overrides: Readonly<Record<string, SettingValue>>

  constructor(overrides: Readonly<Record<string, SettingValue>> = {}) {
    this.#overrides = overrides
  }

  get<T extends SettingValue>(setting: Setting<T>): T {
    const given = this.#overrides[setting.name] ?? process.env[`TSMPI_MCA_${setting.name}`]
    if (given === undefined) return setting.default
    if (setting.type === 'string') return String(given) as T
    return (setting.type === 'integer' ? Number(given) : Boolean(Number(given))) as T
  }

  /** These settings with `overrides` on top. */
  with(overrides: Readonly<Record<string, SettingValue>>): Settings {
    return new Settings({ ...this.#overrides, ...overrides })
  }
}

export const jobSettings: Settings = new Settings()
