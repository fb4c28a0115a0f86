// The same loops as bench/works/core.ts, and the hardware's limits.
#include "peer.h"
#include <stdatomic.h>

static double *mine, *result;
static long count;
static int fresh, changing;

static void prepare(void) {
  int offset = !strcmp(variant, "offset");
  fresh = !strcmp(variant, "fresh");
  changing = !strcmp(variant, "changing");
  count = size / 8;
  mine = (double *)allocate(size * ranks + 8) + offset;
  result = (double *)allocate(size * ranks + 8) + offset;
}

static inline void renew(long iteration, int mine_blocks, int result_blocks) {
  if (changing) count = size / 8 - iteration % 251;
  if (!fresh) return;
  while (owned_count) free(owned[--owned_count]);
  mine = allocate(mine_blocks * size);
  result = allocate(result_blocks * size);
}

static void pingpong(long iteration) {
  int partner = rank ^ 1;
  renew(iteration, 1, 1);
  if (rank & 1) {
    MPI_Recv(result, count, MPI_DOUBLE, partner, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    consume(result, count);
  }
  rewrite(mine, count, iteration + rank);
  MPI_Send(mine, count, MPI_DOUBLE, partner, 0, MPI_COMM_WORLD);
  if (!(rank & 1)) {
    MPI_Recv(result, count, MPI_DOUBLE, partner, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    consume(result, count);
  }
}

static void bcast(long iteration) {
  renew(iteration, 0, 1);
  if (rank == 0) rewrite(result, count, iteration);
  MPI_Bcast(result, count, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  if (rank != 0) consume(result, count);
}

static void allreduce(long iteration) {
  renew(iteration, 1, 1);
  rewrite(mine, count, iteration + rank);
  MPI_Allreduce(mine, result, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  consume(result, count);
}

static void allgather(long iteration) {
  renew(iteration, 1, ranks);
  rewrite(mine, count, iteration + rank);
  MPI_Allgather(mine, count, MPI_DOUBLE, result, count, MPI_DOUBLE, MPI_COMM_WORLD);
  consume(result, count * ranks);
}

static void alltoall(long iteration) {
  renew(iteration, ranks, ranks);
  for (int to = 0; to < ranks; to++) rewrite(mine + to * count, count, iteration + rank);
  MPI_Alltoall(mine, count, MPI_DOUBLE, result, count, MPI_DOUBLE, MPI_COMM_WORLD);
  consume(result, count * ranks);
}

static int from_partner(long iteration) { return result[0] == iteration + (rank ^ 1); }
static int from_root(long iteration) { return result[0] == iteration; }
static int summed(long iteration) { return result[0] == ranks * (iteration + (ranks - 1) / 2.0); }
static int from_each(long iteration) { return result[(ranks - 1) * count] == iteration + ranks - 1; }

// Each rank copies its share of `size` bytes within its own memory.
static void copy(long iteration) {
  rewrite(mine, count / ranks, iteration);
  memcpy(result, mine, size / ranks);
  consume(result, count / ranks);
}

static MPI_Win window;
static atomic_long *turn;

static void share_line(void) {
  MPI_Aint bytes;
  int unit;
  MPI_Win_allocate_shared(rank ? 0 : 128, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &turn, &window);
  MPI_Win_shared_query(window, 0, &bytes, &unit, &turn);
  if (rank == 0) *turn = 0;
  MPI_Barrier(MPI_COMM_WORLD);
}

// A cache line passes between two cores `size` times.
static void pass_line(long iteration) {
  for (long trip = iteration * size; trip < (iteration + 1) * size; trip++) {
    if (trip % 2 != rank) continue;
    while (atomic_load_explicit(turn, memory_order_acquire) != trip) continue;
    atomic_store_explicit(turn, trip + 1, memory_order_release);
  }
}

static void free_line(void) { MPI_Win_free(&window); }

const Work works[] = {
    {"pingpong", pingpong, prepare, from_partner},
    {"bcast", bcast, prepare, from_root},
    {"allreduce", allreduce, prepare, summed},
    {"allgather", allgather, prepare, from_each},
    {"alltoall", alltoall, prepare, from_each},
    {"memcpy", copy, prepare, from_root},
    {"line", pass_line, share_line, NULL, free_line},
    {0},
};
