// The same loops as bench/suites/reductions.ts. A variant is an operation and a type, such as SUM:int8.
#include "peer.h"
#include <stdint.h>

static unsigned char *mine, *result;
static MPI_Op op;
static MPI_Datatype type;
static long count;

#define OP(name) if (!strncmp(variant, #name ":", sizeof #name)) op = MPI_##name;
#define TYPE(name, T, handle)                                      \
  if (!strcmp(strchr(variant, ':') + 1, name)) {                   \
    type = handle;                                                 \
    count = size / sizeof(T);                                      \
    for (long i = 0; i < count; i++) ((T *)mine)[i] = ((T *)result)[i] = 1; \
  }

static void prepare(void) {
  mine = allocate(size);
  result = allocate(size);
  OP(SUM) OP(PROD) OP(MIN) OP(MAX) OP(LAND) OP(LOR) OP(LXOR) OP(BAND) OP(BOR) OP(BXOR)
  TYPE("int8", int8_t, MPI_INT8_T) TYPE("uint8", uint8_t, MPI_UINT8_T)
  TYPE("int16", int16_t, MPI_INT16_T) TYPE("uint16", uint16_t, MPI_UINT16_T)
  TYPE("int32", int32_t, MPI_INT32_T) TYPE("uint32", uint32_t, MPI_UINT32_T)
  TYPE("int64", int64_t, MPI_INT64_T) TYPE("uint64", uint64_t, MPI_UINT64_T)
  TYPE("float32", float, MPI_FLOAT) TYPE("float64", double, MPI_DOUBLE)
}

static void allreduce(long iteration) {
  for (long i = 0; i < size; i += 64) mine[i] = iteration + rank;
  MPI_Allreduce(mine, result, count, type, op, MPI_COMM_WORLD);
  long sum = 0;
  for (long i = 0; i < size; i += 64) sum += result[i];
  sink = sum;
}

static void reduce_local(long iteration) { MPI_Reduce_local(mine, result, count, type, op); }

const Work works[] = {{"allreduce", allreduce, prepare}, {"reduceLocal", reduce_local, prepare}, {0}};
