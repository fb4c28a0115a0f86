// `npm run docs:api` writes docs/api.md. TypeDoc needs the compiler API that TypeScript 7 lacks, so that command
// fetches it together with TypeScript 6, apart from the project's dependencies.

/** These sections repeat the signature above them, or name classes that users never see. */
const REDUNDANT = /^#+ (Returns|Inherited from|Implementation of|Overrides|Extended by)\n\n.*\n\n?|^\*\*\*\n\n/gm

function dropRedundantSections({ renderer }) {
  renderer.on('endPage', (page) => {
    const notice = 'Generated from the declarations by `npm run docs:api`. An editor shows the same text.'
    page.contents = page.contents.replace(REDUNDANT, '').replace('\n', `\n\n${notice}\n`)
  })
}

export default {
  entryPoints: ['../src/index.ts'],
  plugin: ['typedoc-plugin-markdown', dropRedundantSections],
  out: '../docs',
  entryFileName: 'api',
  cleanOutputDir: false,
  router: 'module',
  name: 'API reference',
  readme: 'none',
  groupOrder: ['Functions', 'Variables', 'Classes', '*'],
  sort: ['kind', 'source-order'],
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
