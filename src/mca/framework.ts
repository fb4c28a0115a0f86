import { declareSetting, type Setting, type Settings } from './settings.ts'

export interface Component {
  readonly name: string
  /** The default of `<framework>_<name>_priority`. Higher components stack on lower ones. */
  readonly priority: number
}

/** A family of interchangeable components, with Open MPI's `<framework>` list and priority settings. */
export class Framework<C extends Component> {
  readonly name: string
  readonly #list: Setting<string>
  readonly #members: { component: C; priority: Setting<number> }[] = []
  /** Grows with each registration, so that cached stacks know when they are stale. */
  version = 0

  constructor(name: string) {
    this.name = name
    this.#list = declareSetting(name, {
      type: 'string',
      default: '',
      help: `The ${name} components to use ("a,b") or to leave out ("^a,b"); empty for all`,
    })
  }

  register(component: C): void {
    const priority = declareSetting(`${this.name}_${component.name}_priority`, {
      type: 'integer',
      default: component.priority,
      help: `Where ${component.name} stacks among the ${this.name} components; negative leaves it out`,
    })
    this.#members.push({ component, priority })
    this.version++
  }

  /** The permitted components, lowest priority first. */
  select(settings: Settings): { component: C; priority: number }[] {
    const list = settings.get(this.#list)
    const excluding = list === '' || list.startsWith('^')
    const names = list.replace('^', '').split(',')
    return this.#members
      .map(({ component, priority }) => ({ component, priority: settings.get(priority) }))
      .filter(({ component, priority }) => priority >= 0 && names.includes(component.name) !== excluding)
      .sort((a, b) => a.priority - b.priority)
  }
}
