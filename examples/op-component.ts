// Two operation components that say what they do. Load them into any program:
//
//   tsmpi run -n 2 --tool examples/op-component.ts --mca op_example_max_bytes 1k app.ts
//   tsmpi run -n 2 --tool examples/op-component.ts --mca op ^census app.ts
import { MAX, mca, registerOpComponent, SUM } from 'tsmpi'

// Settings: a user gives this one like any other.
mca.declare('op_example_max_bytes', {
  type: 'integer',
  default: 4096,
  min: 0,
  help: 'The largest reduction that the example takes',
})

registerOpComponent({
  name: 'example',
  priority: 80,
  offer({ op, type }, beneath) {
    // Mixing: it serves two pairs, and other components keep the rest.
    const combine = op === SUM && type === 'float32' ? add : op === MAX && type === 'int8' ? Math.max : undefined
    if (combine === undefined) return undefined
    const maxBytes = Number(mca.get('op_example_max_bytes'))
    return {
      reduce(operands) {
        // Stacking: it decides on each call whether to run or to hand down.
        if (operands.bytes > maxBytes) {
          console.log(`example: hands down ${op.name} on ${operands.bytes} bytes of ${type}`)
          return beneath(operands)
        }
        console.log(`example: runs ${op.name} on ${operands.bytes} bytes of ${type}`)
        operands.forEachChunk<Float32Array | Int8Array>((left, right, out) => {
          for (let i = 0; i < out.length; i++) out[i] = combine(left[i], right[i])
        })
      },
    }
  },
})

// A component need do no arithmetic at all. This one sits on top, and announces each pair that the program uses.
registerOpComponent({
  name: 'census',
  priority: 90,
  offer({ op, type }, beneath) {
    let calls = 0
    return {
      reduce(operands) {
        if (calls++ === 0) console.log(`census: first ${op.name} on ${type}`)
        beneath(operands)
      },
    }
  },
})

function add(a: number, b: number): number {
  return a + b
}
