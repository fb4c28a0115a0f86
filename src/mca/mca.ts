import { type Declaration, declareSetting, type SettingValue, type TextDeclaration } from './declaration.ts'
import { InputError, quote } from './input.ts'
import { USER_SETTING } from './names.ts'
import { jobSettings, type SettingInfo } from './settings.ts'

/** The job's settings. */
export const mca = {
  /** A setting's value. An enum's value is its name. */
  get(name: string): SettingValue {
    return jobSettings.describe(String(name)).value
  },

  /** Every setting, with its value and where that came from. */
  list(): SettingInfo[] {
    return jobSettings.list()
  },

  /** Declares a setting for a component or a tool: `coll_NAME_…`, `op_NAME_…` or `tool_NAME_…`. */
  declare: ((name: string, declaration: Declaration) => {
    if (!USER_SETTING.test(name))
      throw new InputError(
        `a setting's name must be like coll_NAME_size, op_NAME_size or tool_NAME_size: ${quote(name)}`,
      )
    const types = ['integer', 'boolean', 'string', 'path', 'enum']
    if (!types.includes(declaration?.type) || declaration.default === undefined)
      throw new InputError(`${name} needs a default and a type: ${types.join(', ')}`)
    return declareSetting(name, declaration as TextDeclaration)
  }) as typeof declareSetting,
}
