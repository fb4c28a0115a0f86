// The same calls as mixed.mjs and mixed.py. Each rank checks its own results.
#include <assert.h>
#include <mpi.h>
#include <stdio.h>

#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION < 5
#include <mpi-ext.h>
#define MPI_Allreduce_init MPIX_Allreduce_init
#endif

enum { LONG = 100000 };
static double field[LONG], total[LONG];

int main(void) {
  MPI_Comm world = MPI_COMM_WORLD, half;
  MPI_Request request;
  int rank, size;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &size);
  int left = (rank + size - 1) % size, right = (rank + 1) % size, sum = size * (size - 1) / 2;

  // Wildcards would take anything that start-up had sent.
  int got[4], count;
  MPI_Status status;
  MPI_Sendrecv(&rank, 1, MPI_INT, right, 7, got, 4, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, world, &status);
  MPI_Get_count(&status, MPI_INT, &count);
  assert(got[0] == left && count == 1 && status.MPI_TAG == 7);

  for (int i = 0; i < LONG; i++) field[i] = i + rank;
  MPI_Allreduce(field, total, LONG, MPI_DOUBLE, MPI_SUM, world);
  assert(total[LONG - 1] == (LONG - 1.0) * size + sum);

  MPI_Ibcast(field, LONG, MPI_DOUBLE, 0, world, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  assert(field[LONG - 1] == LONG - 1);

  int mine[] = {rank, rank, rank}, all[6], counts[] = {1, 2, 3}, starts[] = {0, 1, 3};
  MPI_Allgatherv(mine, rank + 1, MPI_INT, all, counts, starts, MPI_INT, world);
  assert(all[0] == 0 && all[2] == 1 && all[5] == 2);

  MPI_Allreduce_init(mine, got, 1, MPI_INT, MPI_MAX, world, MPI_INFO_NULL, &request);
  for (int round = 0; round < 2; round++) {
    mine[0] = rank + round;
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    assert(got[0] == size - 1 + round);
  }
  MPI_Request_free(&request);

  MPI_Comm_split(world, 0, -rank, &half);
  MPI_Bcast(mine, 1, MPI_INT, 0, half);
  assert(mine[0] == size);
  MPI_Comm_free(&half);

  MPI_Comm ring, bridged;
  int neighbors[2];
  MPI_Cart_create(world, 1, &size, (int[]){1}, 0, &ring);
  MPI_Neighbor_allgather(&rank, 1, MPI_INT, neighbors, 1, MPI_INT, ring);
  assert(neighbors[0] == left && neighbors[1] == right);

  MPI_Comm_split(world, rank > 0, 0, &half);
  MPI_Intercomm_create(half, 0, world, rank == 0, 5, &bridged);
  MPI_Allreduce(&rank, got, 1, MPI_INT, MPI_SUM, bridged);
  assert(got[0] == (rank == 0 ? sum : 0));

  MPI_Win window;
  _Alignas(16) int exposed[2] = {0, 0};
  MPI_Win_create(exposed, sizeof exposed, sizeof(int), MPI_INFO_NULL, world, &window);
  MPI_Win_fence(0, window);
  MPI_Put(&rank, 1, MPI_INT, right, 1, 1, MPI_INT, window);
  MPI_Win_fence(0, window);
  assert(exposed[1] == left);
  MPI_Win_free(&window);

  printf("C %d\n", rank);
  MPI_Finalize();
}
