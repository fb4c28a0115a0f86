// Reads datatypes as real-mpi.test.ts writes them. Prints the bounds of each, and what MPI_Pack makes of two items.
#include <assert.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { MOST = 32, ORIGIN = 1 << 17 };
static unsigned char memory[2 * ORIGIN], packed[1 << 14];

static int next(void) {
  int value, found = scanf("%d", &value);
  assert(found == 1);
  return value;
}

static MPI_Datatype read_type(void) {
  char form[32];
  if (scanf("%31s", form) != 1) return MPI_DATATYPE_NULL;
#define IS(name) !strcmp(form, name)
  if (IS("INT8")) return MPI_INT8_T;
  if (IS("INT16")) return MPI_INT16_T;
  if (IS("INT32")) return MPI_INT32_T;
  if (IS("INT64")) return MPI_INT64_T;
  if (IS("FLOAT32")) return MPI_FLOAT;
  if (IS("FLOAT64")) return MPI_DOUBLE;

  // Every other form is some rows of three numbers, and then its types.
  int rows = next(), a[MOST], b[MOST], c[MOST];
  MPI_Aint bytes[MOST];
  MPI_Datatype types[MOST], type;
  for (int i = 0; i < rows; i++) a[i] = next(), bytes[i] = b[i] = next(), c[i] = next();
  for (int i = 0; i < (IS("struct") ? rows : 1); i++) types[i] = read_type();
  if (IS("contiguous")) MPI_Type_contiguous(*a, *types, &type);
  if (IS("vector")) MPI_Type_vector(*c, *a, *b, *types, &type);
  if (IS("hvector")) MPI_Type_create_hvector(*c, *a, *b, *types, &type);
  if (IS("indexed")) MPI_Type_indexed(rows, a, b, *types, &type);
  if (IS("hindexed")) MPI_Type_create_hindexed(rows, a, bytes, *types, &type);
  if (IS("indexedBlock")) MPI_Type_create_indexed_block(rows, *a, b, *types, &type);
  if (IS("hindexedBlock")) MPI_Type_create_hindexed_block(rows, *a, bytes, *types, &type);
  if (IS("struct")) MPI_Type_create_struct(rows, a, bytes, types, &type);
  if (IS("C") || IS("F")) MPI_Type_create_subarray(rows, a, b, c, IS("C") ? MPI_ORDER_C : MPI_ORDER_FORTRAN, *types, &type);
  if (IS("resized")) MPI_Type_create_resized(*types, *a, *b, &type);
  MPI_Type_commit(&type);
  return type;
}

int main(int argc, char **argv) {
  MPI_Init(NULL, NULL);
  FILE *input = freopen(argv[1], "r", stdin);
  assert(input);
  for (unsigned i = 0; i < sizeof memory; i++) memory[i] = i * 0x9e3779b1u >> 24;
  for (MPI_Datatype type; (type = read_type()) != MPI_DATATYPE_NULL;) {
    int size, position = 0;
    MPI_Aint lb, extent, true_lb, true_extent;
    MPI_Type_size(type, &size);
    MPI_Type_get_extent(type, &lb, &extent);
    MPI_Type_get_true_extent(type, &true_lb, &true_extent);
    MPI_Pack(memory + ORIGIN, 2, type, packed, sizeof packed, &position, MPI_COMM_WORLD);
    printf("%d %ld %ld %ld %ld ", size, (long)lb, (long)extent, (long)true_lb, (long)true_extent);
    for (int i = 0; i < position; i++) printf("%02x", packed[i]);
    printf("\n");
  }
  MPI_Finalize();
}
