// Receives each buffer form of forms.mjs with datatypes of its own, checks it, and sends it back.
#include <assert.h>
#include <complex.h>
#include <mpi.h>
#include <stddef.h>

enum { N = 3000 };
typedef struct { double weight; int value; } Pair;
static Pair pairs[N];
static double doubles[N];
static double complex numbers[N / 2];
static struct { double weights[N]; int values[N]; } both;

static void echo(void *data, int count, MPI_Datatype type) {
  MPI_Recv(data, count, type, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Send(data, count, type, 0, 0, MPI_COMM_WORLD);
}

static MPI_Datatype doubles_then_ints(int count, MPI_Aint offset) {
  MPI_Datatype type;
  MPI_Type_create_struct(2, (int[]){count, count}, (MPI_Aint[]){0, offset}, (MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, &type);
  MPI_Type_commit(&type);
  return type;
}

int main(void) {
  MPI_Init(NULL, NULL);
  MPI_Datatype pair = doubles_then_ints(1, offsetof(Pair, value)), arrays = doubles_then_ints(N, sizeof both.weights);

  echo(doubles, N / 3, MPI_DOUBLE); // a column
  for (int i = 0; i < N / 3; i++) assert(doubles[i] == 3 * i + 0.5);
  echo(numbers, N / 2, MPI_C_DOUBLE_COMPLEX);
  assert(numbers[1] == 2.5 + 3.5 * I);
  echo(&both, 1, arrays); // a span
  for (int i = 0; i < N; i++) assert(both.weights[i] == i + 0.5 && both.values[i] == -i);
  echo(doubles, N, MPI_DOUBLE); // a zip of like widths
  for (int i = 0; i < N; i++) assert(doubles[i] == i / 2 + i % 2 * N / 2 + 0.5);
  echo(pairs, N, pair); // a zip of unlike widths
  for (int i = 0; i < N; i++) assert(pairs[i].weight == i + 0.5 && pairs[i].value == -i);

  MPI_Bcast(&both, 1, arrays, 1, MPI_COMM_WORLD);
  MPI_Gather(&pairs[7], 1, pair, NULL, 0, pair, 0, MPI_COMM_WORLD);
  MPI_Finalize();
}
