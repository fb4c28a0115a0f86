/** Lines transformed together: each twiddle factor is loaded once for all, and a strided line uses whole cache lines. */
const BATCH = 16
const ROW = 2 * BATCH

/** Unscaled fast Fourier transforms of one length, a power of two, on interleaved complex numbers. */
export class Fft {
  readonly #length: number
  readonly #reversed: Int32Array
  readonly #cos: Float64Array
  readonly #sin: Float64Array
  /** One row for each point, holding that point of every line in the batch. */
  readonly #rows: Float64Array

  /** `sign` is that of the exponent: −1 forwards, +1 backwards. */
  constructor(length: number, sign: 1 | -1) {
    this.#length = length
    this.#reversed = new Int32Array(length)
    for (let i = 1; i < length; i++) this.#reversed[i] = (this.#reversed[i >> 1] >> 1) | (i & 1 ? length >> 1 : 0)
    this.#cos = Float64Array.from({ length }, (_, k) => Math.cos((2 * Math.PI * k) / length))
    this.#sin = Float64Array.from({ length }, (_, k) => sign * Math.sin((2 * Math.PI * k) / length))
    this.#rows = new Float64Array(length * ROW)
  }

  /** Transforms `lines` lines in place, a multiple of 16. Point p of line l is number `l * lineStride + p * stride`. */
  transform(data: Float64Array, stride: number, lines: number, lineStride: number): void {
    const length = this.#length
    for (let line = 0; line < lines; line += BATCH) {
      const first = 2 * line * lineStride
      for (let point = 0; point < length; point++) {
        copyBatch(data, first + 2 * point * stride, 2 * lineStride, this.#rows, this.#reversed[point] * ROW, 2)
      }
      let half = 1
      for (; 4 * half <= length; half *= 4) this.#twoStages(half)
      if (half < length) this.#lastStage(half)
      for (let point = 0; point < length; point++) {
        copyBatch(this.#rows, point * ROW, 2, data, first + 2 * point * stride, 2 * lineStride)
      }
    }
  }

  /** Joins transforms of `quarter` points four at a time, which takes half the loads of two radix-2 stages. */
  #twoStages(quarter: number): void {
    const rows = this.#rows
    const gap = quarter * ROW
    const turn = this.#sin[this.#length / 4]
    for (let k = 0; k < quarter; k++) {
      const angle = (k * this.#length) / (4 * quarter)
      const cos1 = this.#cos[angle]
      const sin1 = this.#sin[angle]
      const cos2 = this.#cos[2 * angle]
      const sin2 = this.#sin[2 * angle]
      const cos3 = this.#cos[3 * angle]
      const sin3 = this.#sin[3 * angle]
      for (let row = k * ROW; row < rows.length; row += 4 * gap) {
        for (let a = row; a < row + ROW; a += 2) {
          const b = a + gap
          const c = b + gap
          const d = c + gap
          const bRe = rows[b] * cos2 - rows[b + 1] * sin2
          const bIm = rows[b] * sin2 + rows[b + 1] * cos2
          const cRe = rows[c] * cos1 - rows[c + 1] * sin1
          const cIm = rows[c] * sin1 + rows[c + 1] * cos1
          const dRe = rows[d] * cos3 - rows[d + 1] * sin3
          const dIm = rows[d] * sin3 + rows[d + 1] * cos3
          const aRe = rows[a]
          const aIm = rows[a + 1]
          const turnedRe = turn * (dIm - cIm)
          const turnedIm = turn * (cRe - dRe)
          rows[a] = aRe + bRe + (cRe + dRe)
          rows[a + 1] = aIm + bIm + (cIm + dIm)
          rows[b] = aRe - bRe + turnedRe
          rows[b + 1] = aIm - bIm + turnedIm
          rows[c] = aRe + bRe - (cRe + dRe)
          rows[c + 1] = aIm + bIm - (cIm + dIm)
          rows[d] = aRe - bRe - turnedRe
          rows[d + 1] = aIm - bIm - turnedIm
        }
      }
    }
  }

  #lastStage(half: number): void {
    const rows = this.#rows
    for (let k = 0; k < half; k++) {
      const cos = this.#cos[k]
      const sin = this.#sin[k]
      for (let a = k * ROW; a < (k + 1) * ROW; a += 2) {
        const b = a + half * ROW
        const re = rows[b] * cos - rows[b + 1] * sin
        const im = rows[b] * sin + rows[b + 1] * cos
        rows[b] = rows[a] - re
        rows[b + 1] = rows[a + 1] - im
        rows[a] += re
        rows[a + 1] += im
      }
    }
  }
}

function copyBatch(from: Float64Array, i: number, fromStep: number, to: Float64Array, j: number, toStep: number): void {
  for (let line = 0; line < BATCH; line++, i += fromStep, j += toStep) {
    to[j] = from[i]
    to[j + 1] = from[i + 1]
  }
}
