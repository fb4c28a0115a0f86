import { existsSync, readFileSync } from 'node:fs'
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { COLLECTIVES } from '../../../src/coll/call.ts'
import { parseRules, readRules } from '../../../src/coll/rules/read.ts'
import { lookupRule, openMpiName, RULES_FORMATS } from '../../../src/coll/rules/rules.ts'
import { rulesOf } from '../../../src/coll/rules/settings.ts'
import { writeRules } from '../../../src/coll/rules/write.ts'
import { InputError } from '../../../src/mca/input.ts'
import { Settings } from '../../../src/mca/settings.ts'
import { scratch } from '../../mca/scratch.ts'

const file = scratch()
const parse = (text) => parseRules(text, 'f')
const choice = ({ table }, size, bytes, collective = 'allreduce', distribution = 'any') => {
  const { algorithm = 0, fanout = 0, segmentSize = 0 } = lookupRule(table, collective, size, bytes, distribution) ?? {}
  return [algorithm, fanout, segmentSize]
}
const json = (block) => JSON.stringify({ collectives: { allreduce: [block] } }, null, 1)
const SAMPLE = '1 # collectives\n2\n2\n4\n2\n0 3 0 0\n1024 5 0 0x100\n8\n1\n0 6 0 0\n'
const assert = (property) => fc.assert(property, { seed: 1, numRuns: 200 })

test.each([
  ['as written', SAMPLE],
  ['CRLF and a byte-order mark', `\ufeff${SAMPLE.replaceAll('\n', '\r\n')}`],
  ['CR', SAMPLE.replaceAll('\n', '\r')],
  ['on one line', SAMPLE.replace(/#.*/, '').replaceAll('\n', '\t')],
  ['a number a line', SAMPLE.replace(/#.*/, '').replaceAll(' ', '\n\u00a0')],
])('thresholds hold to the byte: %s', (name, text) => {
  const rules = readRules(file(name, text))
  expect(rules.warnings).toEqual([])
  expect(choice(rules, 2, 1023)).toEqual([3, 0, 0])
  expect(choice(rules, 7, 1024)).toEqual([5, 0, 256])
  expect(choice(rules, 8, 1024)).toEqual([6, 0, 0])
})

test('version 2 takes a request limit only on the line of its rule', () => {
  const { table, format } = parse('rule-file-version-2\n1 3 1 2 2\n0 4 0 0\n8 4 0 0 64\n')
  expect([format, ...table.alltoall[0].rules.map((rule) => rule.maxRequests)]).toEqual(['v2', undefined, 64])
})

test('JSON tries only the first block that matches', () => {
  const rules = parse(`// mine\n{"collectives": {"allreduce": [ # first
    {"comm_rank_distribution": "single-node", "rules": [{"alg": "RING", "msg_size_max": 9},]},
    {"comm_size_min": 4, "comm_size_max": "inf", "rules": [{"alg": 6}]}]}}`)
  expect([9, 10].map((bytes) => choice(rules, 4, bytes, 'allreduce', 'single-node')[0])).toEqual([4, 0])
  expect([3, 4].map((size) => choice(rules, size, 9)[0])).toEqual([0, 6])
  expect(() => writeRules(rules.table, 'classic', () => {})).toThrow('only JSON')
})

test.each([
  ['', 'f:1: the file ends before the number of collectives'],
  [SAMPLE.replace('1024', '8k'), 'f:7: "8k" is not a whole number, and Open MPI would misread it. Write 8192'],
  ...['8 k', '1.5', '08', '1e3'].map((word) => [SAMPLE.replace('1024', word), /f:7: .* not a whole number/]),
  [SAMPLE.replace('1024', '-1'), 'f:7: "-1" is negative'],
  [SAMPLE.replace('0 6', '0 8'), 'f:10: allreduce has no algorithm 8'],
  [SAMPLE.replace('0 6', '4 6'), 'f:10: the first rule of a block must be for message size 0'],
  [SAMPLE.replace('4\n2', '4\n3'), 'f:5: declares 3 rules, but lists 2'],
  [SAMPLE.replace('4\n2', '4\n1'), 'f:5: declares 1 rules, but lists 2'],
  [`${SAMPLE}64 4 0 0`, 'f:9: declares 1 rules, but lists 2'],
  [`${SAMPLE}64\n1\n0 4 0 0`, 'f:11: these numbers are beyond'],
  [SAMPLE.replace('1', '2'), 'ends before collective 2 of the 2 that line 1 declares'],
  [SAMPLE.replace('0 3 0 0', '0 3 0 0 8'), /f:6: has 5 numbers.*rule-file-version-2/],
  [SAMPLE.replace('0x100', '4294967296'), 'f:7: the segment size is above'],
  ['23', 'declares 23 collectives'],
  ['1\n22 0', 'f:2: no collective has the id 22'],
  ['{"collectives": {"reducescatter": []}}', 'Did you mean "reduce_scatter"?'],
  ['{\n"collectives" {}}', 'f:2: is not JSON: colon expected'],
  ['```json\n{}\n```', 'f:1: is not JSON'],
  ['['.repeat(100_000), 'nested too deeply'],
  [json({}), '"rules" must be an array'],
  [json({ rules: [{ alg: 'rign' }] }), 'f:7: allreduce has no algorithm "rign". Did you mean ring?'],
  [json({ rules: [{ alg: 1, msg_size_mn: 8 }] }), 'Did you mean "msg_size_min"?'],
  [json({ rules: [{ alg: 1, msg_size_min: '8k' }] }), 'must be a whole number'],
  [json({ comm_rank_distribution: 'spread', rules: [] }), 'must be one of'],
])('refusal %#', (text, cause) => expect(() => parse(text)).toThrow(cause))

test.each([
  [SAMPLE.replace('0 6', '0@disjoint 6'), 'f:10: skipped "@disjoint"'],
  [SAMPLE.replace('1024', '010'), 'f:7: "010" is octal, and means 8'],
  [`${SAMPLE}7 1 2 1 0 1 0 0`, 'f:11: skipped the rest of the file'],
  [`${SAMPLE.replace('1', '2')}2 0`, 'f:11: skipped the earlier rules for allreduce'],
  ['1 10 1 2 1 0 1 0 0', 'skipped the rules for gatherv'],
  ['1 2 1 2 3\n0 1 0 0\n64 2 0 0\n8 3 0 0', 'f:3: message size 64 is never used'],
  [`# mine\nrule-file-version-2\n${SAMPLE}`, 'f:2: Open MPI itself would discard'],
  [json({ rules: [{ alg: 1, note: '' }] }), 'skipped a key'],
  [json({ rules: [{}] }), 'no "alg"'],
])('warning %#', (text, warning) => expect(parse(text).warnings).toEqual([expect.stringContaining(warning)]))

test('naming a file switches it on, unless dynamic rules are off', () => {
  const named = new Settings().with({ coll_tuned_dynamic_rules_filename: file('on', SAMPLE) })
  expect(choice(rulesOf(named), 8, 0)[0]).toBe(6)
  expect(rulesOf(named.with({ coll_tuned_use_dynamic_rules: 0 }))).toBeUndefined()
  expect(() => named.with({ coll_tuned_dynamic_rules_filename: file('on', '1') })).toThrow('ends before')
})

describe('properties', () => {
  const small = fc.nat(12)
  const rule = fc.tuple(small, fc.nat(7), fc.nat(4), small)
  const blocks = fc.array(fc.tuple(small, fc.array(rule, { maxLength: 4 })), { maxLength: 4 })
  const walk = (entries, size) => {
    const stop = entries.findIndex(([from]) => from > size)
    return entries.at(stop < 0 ? -1 : Math.max(0, stop - 1))
  }

  test("lookups are Open MPI 5's walk, sorted or not", () => {
    assert(
      fc.property(blocks, small, small, (blocks, size, bytes) => {
        for (const [, rules] of blocks) if (rules.length > 0) rules[0][0] = 0
        const text = [1, 2, blocks.length, blocks.map(([from, rules]) => [from, rules.length, rules])].flat(4).join(' ')
        const expected = walk(walk(blocks, size)?.[1] ?? [], bytes)
        expect(choice(parse(text), size, bytes)).toEqual(expected?.[1] ? expected.slice(1) : [0, 0, 0])
      }),
    )
  })

  const jsonRule = fc.record(
    { msg_size_min: small, msg_size_max: small, alg: fc.nat(7), seg_size: small },
    { requiredKeys: ['alg'] },
  )
  const jsonBlock = fc.record(
    { comm_size_min: small, comm_size_max: small, rules: fc.array(jsonRule) },
    { requiredKeys: ['rules'] },
  )

  test('every format keeps the choices of overlapping JSON, and classic does under Open MPI 6 too', () => {
    assert(
      fc.property(fc.array(jsonBlock), small, small, (allreduce, size, bytes) => {
        const rules = parse(JSON.stringify({ collectives: { allreduce } }))
        const expected = choice(rules, size, bytes)
        for (const format of RULES_FORMATS) {
          const again = parse(writeRules(rules.table, format, () => {}))
          expect([again.format, ...choice(again, size, bytes)]).toEqual([format, ...expected])
          if (format !== 'json') expect(again.warnings).toEqual([])
        }
        const numbers = writeRules(rules.table, 'classic', () => {})
          .replace(/#.*/g, '')
          .match(/\d+/g)
          .map(Number)
          .slice(3)
        const written = []
        while (numbers.length > 0)
          written.push([numbers.shift(), Array.from({ length: numbers.shift() }, () => numbers.splice(0, 4))])
        const inVersion6 = written.find(([end]) => size < end) ?? written.at(-1)
        expect(walk(inVersion6[1], bytes)[1]).toBe(expected[0])
      }),
    )
  })

  test('a damaged file gives rules or an InputError with its line', () => {
    const texts = RULES_FORMATS.map((format) => writeRules(parse(SAMPLE).table, format, () => {}))
    const junk = fc.oneof(fc.string(), fc.constantFrom('null', '[]', '{}', '\n', '"inf"', '99999999999999999999', '0'))
    assert(
      fc.property(fc.constantFrom(...texts), fc.nat(), small, junk, (text, where, cut, insert) => {
        const at = where % text.length
        try {
          parse(text.slice(0, at) + insert + text.slice(at + cut))
        } catch (error) {
          expect(error).toBeInstanceOf(InputError)
          expect(error.message).toMatch(/^f:\d+: /)
        }
      }),
    )
  })
})

test.runIf(existsSync('../shared/rules/expected.tsv'))("other people's files give Open MPI's lookups", () => {
  const refused = {
    'collectives-tuning-decision.rules': ':5: declares 11 rules, but lists 10',
    'swing-fork-algorithm.rules': ':6: allreduce has no algorithm 8',
  }
  const rows = readFileSync('../shared/rules/expected.tsv', 'utf8').trim().split('\n').slice(1)
  for (const row of rows) {
    const [name, spelt, ...numbers] = row.split('\t')
    const [size, bytes, ...expected] = numbers.map(Number)
    const read = () => readRules(`../shared/rules/${name}`)
    const collective = COLLECTIVES.find((each) => openMpiName(each) === spelt)
    if (name in refused) expect(read).toThrow(refused[name])
    else expect(choice(read(), size, bytes, collective), row).toEqual(expected)
  }
})
