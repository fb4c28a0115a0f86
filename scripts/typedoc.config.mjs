// `npm run docs:api` writes docs/api.md. TypeDoc needs the compiler API that TypeScript 7 lacks, so that command
// fetches it together with TypeScript 6, apart from the project's dependencies.

const NOTICE = 'Generated from the declarations by `npm run docs:api`. An editor shows the same text.'

const REDUNDANT = [
  // Sections that repeat the signature above them, or name classes that users never see.
  /^#+ (Returns|Extends|Extended by|Implements|Implementation of|Inherited from|Overrides)\n([^#\n].*\n|\n)*/gm,
  /^(#+ [GS]et Signature|\*\*\*)\n\n/gm,
  /<a id="property-[^"]*"><\/a> /g,
]

function shorten({ renderer }) {
  renderer.on('endPage', (page) => {
    const text = REDUNDANT.reduce((rest, pattern) => rest.replace(pattern, ''), page.contents)
    // A union's members each get a line.
    page.contents = text
      .replace(/ ?\n +\| /g, ' | ')
      .replace(/([:=]) \| /g, '$1 ')
      .replace('\n', `\n\n${NOTICE}\n`)
  })
}

export default {
  entryPoints: ['../src/index.ts'],
  plugin: ['typedoc-plugin-markdown', shorten],
  out: '../docs',
  entryFileName: 'api',
  cleanOutputDir: false,
  router: 'module',
  name: 'API reference',
  readme: 'none',
  groupOrder: ['Functions', 'Variables', 'Classes', '*'],
  sort: ['kind', 'alphabetical'],
  excludeInternal: true,
  excludeExternals: true,
  disableSources: true,
  skipErrorChecking: true,
  validation: { notExported: false },
  hidePageHeader: true,
  useCodeBlocks: true,
  expandParameters: true,
  expandObjects: true,
  parametersFormat: 'none',
  classPropertiesFormat: 'table',
  interfacePropertiesFormat: 'table',
  typeAliasPropertiesFormat: 'table',
  typeDeclarationFormat: 'table',
  tableColumnSettings: {
    hideInherited: true,
    hideModifiers: true,
    hideOverrides: true,
    hideSources: true,
    hideDefaults: true,
  },
}
