// Our own corpus of wrong programs, in the categories of the MPI Bugs Initiative.
import callOrdering from './call-ordering.mjs'
import globalConcurrency from './global-concurrency.mjs'
import invalidParameter from './invalid-parameter.mjs'
import localConcurrency from './local-concurrency.mjs'
import messageRace from './message-race.mjs'
import parameterMismatch from './parameter-mismatch.mjs'
import requestLifeCycle from './request-life-cycle.mjs'
import resourceLeak from './resource-leak.mjs'

export const programs = Object.entries({
  'Invalid parameter': invalidParameter,
  'Parameter mismatch': parameterMismatch,
  'Call ordering': callOrdering,
  'Request life cycle': requestLifeCycle,
  'Resource leak': resourceLeak,
  'Local concurrency': localConcurrency,
  'Global concurrency': globalConcurrency,
  'Message race': messageRace,
}).flatMap(([category, entries]) =>
  Object.entries(entries).map(([name, [report, run, ranks = 2]]) => ({ category, name, report, run, ranks })),
)
