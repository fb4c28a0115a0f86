// Prints points, a million by default, in five clouds around (0, 0, 0), (10, 10, 10) … (40, 40, 40).
const count = Number(process.argv[2] ?? 1_000_000)
const near = (centre: number): string => (centre + 4 * (Math.random() - Math.random())).toFixed(4)

console.log('x,y,z')
for (let first = 0; first < count; first += 1000) {
  const centres = Array.from({ length: Math.min(1000, count - first) }, (_, i) => 10 * (i % 5))
  console.log(centres.map((centre) => [near(centre), near(centre), near(centre)].join()).join('\n'))
}
