const wrapped = new Map<object, Map<string, { original: unknown; layers: unknown[] }>>()

/** Replaces a method from outside. An `inner` layer lies beneath the `outer` ones, whichever came first. */
export function wrapMethod<Owner extends object, Name extends keyof Owner & string>(
  owner: Owner,
  name: Name,
  where: 'inner' | 'outer',
  layer: (below: Owner[Name]) => Owner[Name],
): void {
  const methods = wrapped.get(owner) ?? new Map()
  const { original, layers } = methods.get(name) ?? { original: owner[name], layers: [] }
  wrapped.set(owner, methods.set(name, { original, layers }))
  layers.splice(where === 'inner' ? 0 : layers.length, 0, layer)
  const value = layers.reduce((below: Owner[Name], each: typeof layer) => each(below), original)
  Object.defineProperty(owner, name, { value, writable: true, configurable: true })
}
