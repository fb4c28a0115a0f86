// The same loops as bench/suites/one-sided.ts.
#include "peer.h"

enum { ORIGIN, TARGET };
enum Access { PUT, GET, ACCUMULATE };

static MPI_Win window;
static MPI_Group partner;
static double *array;
static long count;
static int fenced, passive;

static void prepare(void) {
  double *exposed;
  count = size / 8;
  fenced = strstr(variant, "fence") != NULL;
  passive = strstr(variant, "lock") != NULL;
  if (strstr(variant, "own")) MPI_Win_create(exposed = allocate(size), size, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  else MPI_Win_allocate(size, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &window);
  memset(exposed, 0, size);
  array = rank == ORIGIN ? allocate(size) : exposed;
  MPI_Group all;
  MPI_Comm_group(MPI_COMM_WORLD, &all);
  MPI_Group_incl(all, 1, (int[]){1 - rank}, &partner);
  MPI_Group_free(&all);
  MPI_Barrier(MPI_COMM_WORLD);
}

static inline void transfer(enum Access access, long iteration) {
  int origin = rank == ORIGIN, writer = origin == (access != GET);
  if (passive && !origin) return;
  if (writer) rewrite(array, count, access == ACCUMULATE ? 1 : iteration + 1);

  if (fenced) MPI_Win_fence(0, window);
  else if (passive) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, window);
  else if (origin) MPI_Win_start(partner, 0, window);
  else MPI_Win_post(partner, 0, window);

  if (origin && access == PUT) MPI_Put(array, count, MPI_DOUBLE, TARGET, 0, count, MPI_DOUBLE, window);
  else if (origin && access == GET) MPI_Get(array, count, MPI_DOUBLE, TARGET, 0, count, MPI_DOUBLE, window);
  else if (origin) MPI_Accumulate(array, count, MPI_DOUBLE, TARGET, 0, count, MPI_DOUBLE, MPI_SUM, window);

  if (fenced) MPI_Win_fence(0, window);
  else if (passive) MPI_Win_unlock(TARGET, window);
  else if (origin) MPI_Win_complete(window);
  else MPI_Win_wait(window);

  if (!writer) consume(array, count);
}

static void put(long iteration) { transfer(PUT, iteration); }
static void get(long iteration) { transfer(GET, iteration); }
static void accumulate(long iteration) { transfer(ACCUMULATE, iteration); }

static int written(long iteration) { return rank == ORIGIN || array[0] == iteration + 1; }
static int fetched(long iteration) { return rank == TARGET || array[0] == (passive ? 0 : iteration + 1); }

static void close_window(void) {
  MPI_Group_free(&partner);
  MPI_Win_free(&window);
}

static void prepare_counter(void) {
  MPI_Win_create(allocate(4), 4, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_lock_all(0, window);
}

static int draw(int amount) {
  int old;
  MPI_Fetch_and_op(&amount, &old, MPI_INT, 0, 0, MPI_SUM, window);
  MPI_Win_flush_local(0, window);
  return old;
}

static void fetch_and_op(long iteration) { draw(1); }
static int counted(long iteration) { return draw(0) == (int)((iteration + 1) * ranks); }

static void close_counter(void) {
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
}

const Work works[] = {
    {"put", put, prepare, written, close_window},
    {"get", get, prepare, fetched, close_window},
    {"accumulate", accumulate, prepare, written, close_window},
    {"fetchAndOp", fetch_and_op, prepare_counter, counted, close_counter},
    {0},
};
