// The layout of the one SharedArrayBuffer that a job's ranks share. Fields are int32 word indices within their
// record, except those named *_F64, which index float64 words. Pages that nobody touches cost no memory.
// Sizes are literals, since the bundler inlines only those.
// biome-ignore-all lint/suspicious/noDuplicateEnumValues: the two sorts of index may coincide

export const MAX_RANKS = 1024
export const LINE_BYTES = 64
/** Words that different ranks write lie this far apart, since processors fetch lines in pairs. Records are multiples. */
const PAD_BYTES = 128

/** The job, at word 0. */
export enum Job {
  /** Any rank adds: the last context id given out. */
  LAST_CONTEXT = 0,
  /** Any rank adds: how many ranks' programs are over. */
  ENDED = 1,
  /** Host: the number of its latest question to the ranks (stuck.ts). */
  QUESTION = 2,
  BYTES = 128,
}

/** In `Job.QUESTION`: the job is about to be ended, so any rank that waits should answer, stuck or not. */
export const LAST_QUESTION = -1

/** One for each rank: how others get its attention. */
export enum Door {
  /** The owner sets it to 1 before it parks, and higher once it is stuck; whoever wakes it clears it. */
  ASLEEP = 0,
  /** Owner: too many unreceived messages are held, so send no more without waiting for their receive. */
  FLOODED = 1,
  /** A bit for each rank, which sets it after writing to its ring; the owner clears it. */
  BELLS = 2,
  /** Owner: the offers in use all lie below this index. */
  OFFERS_END = 64,
  /** Owner: one more than the core on which it last met another thread; 0 if unknown. */
  CORE = 65,
  BYTES = 384,
}

/** One for each ordered pair of ranks. Only the sender writes the messages that follow this record. */
export enum Ring {
  /** Receiver: the position up to which the sender may overwrite. */
  CONSUMED = 0,
  BYTES = 128,
}

/** A message's header, which starts a line. The payload follows. */
export enum Header {
  /** Written last: the message's position in the ring's endless stream, plus one. */
  STAMP = 0,
  CONTEXT = 1,
  /** In a collective, its sequence number. */
  TAG = 2,
  /** The sender's rank within the context; from bit 16, the bytes of a tool's attachment, which start the payload. */
  SOURCE = 3,
  SIGNATURE = 4,
  FINGERPRINT = 5,
  TOTAL = 6,
  /** The payload's bytes; `WRAP`; or, negated, the word index of a long message's cell. */
  LENGTH = 7,
  BYTES = 32,
}

/** In `Header.LENGTH`: no message, the next is at the ring's start. */
export const WRAP = -1

/** A long message in flight, from its sender's pool. cells.ts says who writes what, and when. */
export enum Cell {
  STATE = 0,
  CHUNKS_CLAIMED = 1,
  CHUNKS_COPIED = 2,
  /** Sender: the bytes packed so far, if the source is a stage (staging.ts). */
  STAGED = 3,
  SOURCE_F64 = 2,
  TARGET_F64 = 5,
  BYTES = 64,
}

/** In `Cell.STAGED`: the source is the sender's own data. */
export const NOT_STAGED = -1

/** A posted receive that its source may fill. The receiver writes it; either side may swap `TICKET`. */
export enum Offer {
  TICKET = 0,
  FROM = 1,
  CONTEXT = 2,
  TAG = 3,
  ROOM_F64 = 2,
  TARGET_F64 = 3,
  BYTES = 64,
}

export const OFFERS_PER_RANK = 1024

function powerOfTwoWithin(wanted: number, least: number, most: number): number {
  return Math.max(least, Math.min(most, 2 ** Math.floor(Math.log2(wanted))))
}

/** Where each record lies in a job of `size` ranks, as word indices. */
export class JobLayout {
  readonly size: number
  /** A rank's incoming rings come to about 1 MiB, however many there are. */
  readonly ringBytes: number
  readonly cellsPerRank: number
  readonly bytes: number
  readonly #rankBytes: number

  constructor(size: number) {
    this.size = size
    this.ringBytes = powerOfTwoWithin(2 ** 20 / size, 2 ** 10, 2 ** 17)
    this.cellsPerRank = powerOfTwoWithin(2 ** 23 / size, 2 ** 13, 2 ** 21)
    this.#rankBytes =
      Door.BYTES + OFFERS_PER_RANK * Offer.BYTES + size * (Ring.BYTES + this.ringBytes) + this.cellsPerRank * Cell.BYTES
    this.bytes = Job.BYTES + size * this.#rankBytes
  }

  door(rank: number): number {
    return (Job.BYTES + rank * this.#rankBytes) >> 2
  }

  offers(rank: number): number {
    return this.door(rank) + (Door.BYTES >> 2)
  }

  ring(from: number, to: number): number {
    return this.offers(to) + ((OFFERS_PER_RANK * Offer.BYTES + from * (Ring.BYTES + this.ringBytes)) >> 2)
  }

  cells(rank: number): number {
    return this.ring(this.size, rank)
  }
}

/** What makes a worker a rank: `workerData.tsmpiSeat`. */
export interface Seat {
  readonly memory: SharedArrayBuffer
  readonly rank: number
}

/**
 * The first word holds the number of ranks. The records start at the next padded line, wherever that falls: ranks put
 * that byte in the second word, for a host that cannot learn addresses.
 */
export function createJobMemory(size: number): SharedArrayBuffer {
  const memory = new SharedArrayBuffer(2 * PAD_BYTES + new JobLayout(size).bytes)
  new Int32Array(memory)[0] = size
  return memory
}

/** The layout of a job's memory, which lies at `address`, and the byte at which its word 0 is. */
export function openJobMemory(memory: SharedArrayBuffer, address: number): { layout: JobLayout; start: number } {
  const preamble = new Int32Array(memory, 0, 2)
  preamble[1] = 2 * PAD_BYTES - (address % PAD_BYTES)
  return { layout: new JobLayout(preamble[0]), start: preamble[1] }
}
