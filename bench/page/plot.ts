import * as Plot from '@observablehq/plot'
import { parseHTML } from 'linkedom'
import type { CellResult } from '../harness/measure.ts'
import { formatSize, nameOf } from '../harness/results.ts'

const WIDTH = 860
const [AHEAD, BEHIND] = ['#1f6feb', '#d1242f']
/** Beyond this many cells, those of one work share a row. */
const MOST_ROWS = 48
const MOST_PANELS = 6

interface Point {
  readonly name: string
  readonly work: string
  readonly size: number
  readonly median: number
  readonly low: number
  readonly high: number
}

const colourOf = ({ median }: Point): string => (median < 1 ? BEHIND : AHEAD)

function ratioAxis(points: readonly Point[]): Plot.ScaleOptions {
  const least = Math.floor(Math.log2(Math.min(0.9, ...points.map(({ low }) => low))))
  const most = Math.ceil(Math.log2(Math.max(1.1, ...points.map(({ high }) => high))))
  return {
    type: 'log',
    base: 2,
    domain: [2 ** least, 2 ** most],
    ticks: Array.from({ length: most - least + 1 }, (_, i) => 2 ** (least + i)),
    tickFormat: (ratio: number) => (ratio < 1 ? `1/${1 / ratio}` : `${ratio}x`),
    label: "The peer's time over ours",
    grid: true,
  }
}

/** A panel for each work, with the ratio against the size. */
function curves(points: Point[], names: string[]): Plot.PlotOptions {
  const place = { fx: 'name', x: 'size' }
  return {
    height: 280,
    marginTop: 44,
    marginBottom: 40,
    fx: { domain: names, label: null },
    x: { type: 'point', tickFormat: formatSize, label: 'Size' },
    y: ratioAxis(points),
    marks: [
      Plot.ruleY([1]),
      Plot.areaY(points, { ...place, y1: 'low', y2: 'high', fill: AHEAD, fillOpacity: 0.15 }),
      Plot.line(points, { ...place, y: 'median', stroke: AHEAD }),
      Plot.dot(points, { ...place, y: 'median', fill: colourOf }),
    ],
  }
}

/** A row for each cell, or for each work with the worst first. */
function rows(points: Point[]): Plot.PlotOptions {
  const isCrowded = points.length > MOST_ROWS
  const y = ({ name, work, size }: Point): string => (isCrowded ? work : `${name}, ${formatSize(size)}`)
  const domain = [...new Set((isCrowded ? points.toSorted((a, b) => a.median - b.median) : points).map(y))]
  return {
    height: 50 + 17 * domain.length,
    marginLeft: 20 + 6.5 * Math.max(...domain.map((label) => label.length)),
    marginBottom: 40,
    x: ratioAxis(points),
    y: { domain, label: null, grid: true },
    marks: [
      Plot.ruleX([1]),
      isCrowded ? null : Plot.ruleY(points, { y, x1: 'low', x2: 'high', stroke: colourOf }),
      Plot.dot(points, { y, x: 'median', fill: colourOf, fillOpacity: isCrowded ? 0.6 : 1 }),
    ],
  }
}

/** Draws each cell's ratio to its fastest peer, as an SVG file. */
export function plotRatios(cells: readonly CellResult[]): string {
  const points = cells.map((cell) => ({ name: nameOf(cell), work: cell.work, size: cell.size, ...cell.peers[0].ratio }))
  const names = [...new Set(points.map(({ name }) => name))]
  const svg = Plot.plot({
    ...(names.length <= MOST_PANELS && points.length >= 3 * names.length ? curves(points, names) : rows(points)),
    width: WIDTH,
    style: { background: 'white', color: '#1f2328', fontSize: '11px' },
    document: parseHTML('<html></html>').document,
  })
  svg.setAttribute('xmlns', 'http://www.w3.org/2000/svg')
  return `${svg.outerHTML}\n`
}
