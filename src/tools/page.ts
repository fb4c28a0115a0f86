import type * as Plot from '@observablehq/plot'

/** Markup that is safe to write into a page. */
export class Html {
  readonly markup: string

  constructor(markup: string) {
    this.markup = markup
  }
}

export type Content = Html | string | number | readonly Content[]

function markupOf(content: Content): string {
  if (content instanceof Html) return content.markup
  if (typeof content === 'object') return content.map(markupOf).join('')
  return String(content).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`)
}

/** A template in which every value but `Html` stays text. */
export function html(strings: TemplateStringsArray, ...values: Content[]): Html {
  return new Html(String.raw({ raw: strings }, ...values.map(markupOf)))
}

export function table(headings: readonly string[], rows: readonly (readonly Content[])[]): Html {
  return html`<div class="wide"><table><thead><tr>${headings.map((each) => html`<th>${each}</th>`)}</tr></thead>
<tbody>${rows.map((row) => html`<tr>${row.map((cell) => html`<td>${cell}</td>`)}</tr>\n`)}</tbody></table></div>`
}

/** Draws with Observable Plot: an `<svg>`, or a `<figure>` if it has a title or a legend. It needs no script. */
export async function chart(describe: (plot: typeof Plot) => Plot.PlotOptions): Promise<Html> {
  const [plot, { parseHTML }] = await Promise.all([import('@observablehq/plot'), import('linkedom')])
  const { document } = parseHTML('<!doctype html><html><body></body></html>')
  return new Html(plot.plot({ document, style: { fontSize: '12px' }, ...describe(plot) }).outerHTML)
}

const STYLE = new Html(`
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 1120px; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.7rem; margin-bottom: .3rem }
body > h2 { font-size: 1.2rem; margin: 2.2rem 0 .4rem; border-bottom: 1px solid #d8dde4 }
p { max-width: 75ch; color: #465062 }
figure { margin: 0 } figure h2 { font-size: 1rem; margin: .5rem 0 }
.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(440px, 100%), 1fr)); gap: 1.5rem }
.wide { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem 1.2rem .25rem 0; text-align: left; border-bottom: 1px solid #e8ebf0 }
`)

/** One self-contained page, which may run no script and fetch nothing. `<div class="charts">` sets charts side by side. */
export function page(title: string, body: Content): string {
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<title>${title}</title><style>${STYLE}</style></head>
<body><h1>${title}</h1>
${body}
</body></html>
`.markup
}
