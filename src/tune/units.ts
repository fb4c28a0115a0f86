function scaled(value: number, base: number, units: readonly string[]): string {
  const power = Math.min(Math.max(Math.floor(Math.log(value * 1.0005) / Math.log(base)), 0), units.length - 1)
  const amount = value / base ** power
  return `${amount >= 100 ? Math.round(amount) : Number(amount.toPrecision(3))} ${units[power]}`
}

export const formatBytes = (bytes: number): string => scaled(bytes, 1024, ['B', 'KiB', 'MiB', 'GiB'])
export const formatSeconds = (seconds: number): string => scaled(seconds * 1e9, 1000, ['ns', 'µs', 'ms', 's'])
export const formatRate = (bytesPerSecond: number): string =>
  scaled(bytesPerSecond, 1000, ['B/s', 'kB/s', 'MB/s', 'GB/s'])
