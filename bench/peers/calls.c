// The same loops as bench/works/calls/, on two ranks. An awaited call's peer is the nonblocking one.
#include "peer.h"

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static enum { BLOCKING, NONBLOCKING, PERSISTENT } form;
static double *mine, *result;
static const void *send;
static MPI_Datatype type, types[2] = {MPI_DOUBLE, MPI_DOUBLE};
static int partner, count, counts[2], starts[2], byte_starts[2];
static MPI_Aint wide_byte_starts[2];
// The doubles that a step writes and reads.
static long written, read;
static MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
static MPI_Comm ring;

static int has(const char *word) { return strstr(variant, word) != NULL; }

// Every form of buffer lies in one array. `zip` pairs its halves, which differ in length between the two sides.
static MPI_Datatype type_for(int blocks) {
  MPI_Datatype inner = MPI_DOUBLE, made;
  int half = size / 16 * blocks;
  if (has("span")) MPI_Type_create_indexed_block(2, half, (int[]){half, 0}, MPI_DOUBLE, &inner);
  if (has("zip")) MPI_Type_create_indexed_block(2, 1, (int[]){0, half}, MPI_DOUBLE, &inner);
  if (inner == MPI_DOUBLE && !has("column")) return MPI_DOUBLE;
  MPI_Type_create_resized(inner, 0, has("column") ? 16 : 8, &made);
  MPI_Type_commit(&made);
  return made;
}

static MPI_Datatype result_type;

static void shape(int sent, int received) {
  form = has("persistent") ? PERSISTENT : has("nonblocking") || has("awaited") ? NONBLOCKING : BLOCKING;
  partner = 1 - rank;
  count = has("span") ? 1 : has("zip") ? size / 16 : size / 8;
  counts[0] = counts[1] = starts[1] = count;
  wide_byte_starts[1] = byte_starts[1] = size;
  written = sent * size / (has("column") ? 4 : 8);
  read = received * size / (has("column") ? 4 : 8);
  result = allocate(4 * size);
  send = mine = allocate(4 * size);
  if (has("in-place")) send = MPI_IN_PLACE, mine = result, written = read;
  type = type_for(sent);
  result_type = type_for(received);
  if (!ring) MPI_Cart_create(WORLD, 1, (int[]){2}, (int[]){1}, 0, &ring);
}

static void one_block(void) { shape(1, 1); }

static void free_requests(void) {
  for (int i = 0; i < 2; i++)
    if (requests[i] != MPI_REQUEST_NULL) MPI_Request_free(&requests[i]);
}

static int from_root(long i) { return !read || result[0] == i; }
static int from_each(long i) { return !read || (result[0] == i && result[read - (read < LINE ? 1 : LINE)] == i + 1); }
static int from_partner(long i) { return result[0] == i + partner; }
static int from_self(long i) { return result[0] == i + rank; }
static int summed(long i) { return !read || result[0] == 2 * i + 1; }
static int prefix(long i) { return rank ? summed(i) : from_root(i); }

// Defines a step that writes, runs the statements and reads.
#define STEP(name, ...)                       \
  static void name##_step(long iteration) {   \
    rewrite(mine, written, iteration + rank); \
    __VA_ARGS__;                              \
    consume(result, read);                    \
  }

// Makes a call in the variant's form; `init` makes the persistent request.
#define IN_FORM(request, blocking, nonblocking, init)                     \
  if (form == BLOCKING) blocking;                                         \
  else {                                                                  \
    if (form == NONBLOCKING) nonblocking;                                 \
    else if (request == MPI_REQUEST_NULL) init;                           \
    if (form == PERSISTENT) MPI_Start(&request);                          \
    MPI_Wait(&request, IGNORE);                                           \
  }

#define COLLECTIVE(Name, name, sent, received, ...)                                                      \
  static void name##_prepare(void) { shape(sent, received); }                                            \
  STEP(name, IN_FORM(requests[0], MPI_##Name(__VA_ARGS__), MPI_I##name(__VA_ARGS__, requests),           \
                     MPI_##Name##_init(__VA_ARGS__, MPI_INFO_NULL, requests)))

#define SEND send, count, type
#define RECV result, count, result_type
#define SENDV send, counts, starts, type
#define RECVV result, counts, starts, type
#define SUMMED MPI_DOUBLE, MPI_SUM

COLLECTIVE(Barrier, barrier, 0, 0, WORLD)
COLLECTIVE(Bcast, bcast, !rank, rank, rank ? result : mine, count, rank ? result_type : type, 0, WORLD)
COLLECTIVE(Gather, gather, 1, rank ? 0 : 2, SEND, RECV, 0, WORLD)
COLLECTIVE(Gatherv, gatherv, 1, rank ? 0 : 2, SEND, RECVV, 0, WORLD)
COLLECTIVE(Scatter, scatter, rank ? 0 : 2, 1, SEND, RECV, 0, WORLD)
COLLECTIVE(Scatterv, scatterv, rank ? 0 : 2, 1, SENDV, RECV, 0, WORLD)
COLLECTIVE(Allgather, allgather, 1, 2, SEND, RECV, WORLD)
COLLECTIVE(Allgatherv, allgatherv, 1, 2, SEND, RECVV, WORLD)
COLLECTIVE(Alltoall, alltoall, 2, 2, SEND, RECV, WORLD)
COLLECTIVE(Alltoallv, alltoallv, 2, 2, SENDV, RECVV, WORLD)
COLLECTIVE(Alltoallw, alltoallw, 2, 2, send, counts, byte_starts, types, result, counts, byte_starts, types, WORLD)
COLLECTIVE(Reduce, reduce, 1, !rank, send, result, count, SUMMED, 0, WORLD)
COLLECTIVE(Allreduce, allreduce, 1, 1, send, result, count, SUMMED, WORLD)
COLLECTIVE(Scan, scan, 1, 1, send, result, count, SUMMED, WORLD)
COLLECTIVE(Exscan, exscan, 1, rank, send, result, count, SUMMED, WORLD)
COLLECTIVE(Reduce_scatter_block, reduce_scatter_block, 2, 1, send, result, count, SUMMED, WORLD)
COLLECTIVE(Reduce_scatter, reduce_scatter, 2, 1, send, result, counts, SUMMED, WORLD)
COLLECTIVE(Neighbor_allgather, neighbor_allgather, 1, 2, SEND, RECV, ring)
COLLECTIVE(Neighbor_allgatherv, neighbor_allgatherv, 1, 2, SEND, RECVV, ring)
COLLECTIVE(Neighbor_alltoall, neighbor_alltoall, 2, 2, SEND, RECV, ring)
COLLECTIVE(Neighbor_alltoallv, neighbor_alltoallv, 2, 2, SENDV, RECVV, ring)
COLLECTIVE(Neighbor_alltoallw, neighbor_alltoallw, 2, 2, send, counts, wide_byte_starts, types, result, counts,
           wide_byte_starts, types, ring)

#define TO SEND, partner, 0, WORLD
#define FROM RECV, partner, 0, WORLD
#define SEND_IN_FORM(Name, name) \
  IN_FORM(requests[0], MPI_##Name(TO), MPI_I##name(TO, requests), MPI_##Name##_init(TO, requests))
#define RECV_IN_FORM \
  IN_FORM(requests[1], MPI_Recv(FROM, IGNORE), MPI_Irecv(FROM, requests + 1), MPI_Recv_init(FROM, requests + 1))

#define PINGPONG(name, sending, ...)             \
  static void name##_step(long iteration) {      \
    for (int turn = 0; turn < 2; turn++) {       \
      if (turn == rank) {                        \
        rewrite(mine, written, iteration + rank); \
        sending;                                 \
      } else {                                   \
        __VA_ARGS__;                             \
        consume(result, read);                   \
      }                                          \
    }                                            \
  }

static int flag, indices[2];
static MPI_Message message;

PINGPONG(send, SEND_IN_FORM(Send, send), RECV_IN_FORM)
PINGPONG(ssend, SEND_IN_FORM(Ssend, ssend), RECV_IN_FORM)
PINGPONG(wildcard, MPI_Send(TO), MPI_Recv(RECV, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE))
PINGPONG(probe, MPI_Send(TO), MPI_Probe(partner, 0, WORLD, IGNORE); MPI_Recv(FROM, IGNORE))
PINGPONG(mprobe, MPI_Send(TO), MPI_Mprobe(partner, 0, WORLD, &message, IGNORE); MPI_Mrecv(RECV, &message, IGNORE))
PINGPONG(iprobe, MPI_Send(TO), do MPI_Iprobe(partner, 0, WORLD, &flag, IGNORE); while (!flag); MPI_Recv(FROM, IGNORE))
PINGPONG(improbe, MPI_Send(TO), do MPI_Improbe(partner, 0, WORLD, &flag, &message, IGNORE); while (!flag);
         MPI_Mrecv(RECV, &message, IGNORE))

static void one_array(void) { one_block(), mine = result; }
static void persistent_pair(void) { one_block(), MPI_Recv_init(FROM, requests), MPI_Send_init(TO, requests + 1); }

#define POST MPI_Irecv(FROM, requests), MPI_Isend(TO, requests + 1)

STEP(sendrecv, MPI_Sendrecv(SEND, partner, 0, FROM, IGNORE))
STEP(replace, MPI_Sendrecv_replace(RECV, partner, 0, partner, 0, WORLD, IGNORE))
STEP(wait_all, POST; MPI_Waitall(2, requests, MPI_STATUSES_IGNORE))
STEP(wait_any, POST; for (int i = 0; i < 2; i++) MPI_Waitany(2, requests, indices, IGNORE))
STEP(wait_some, POST; for (int n = 0; n < 2; n += flag) MPI_Waitsome(2, requests, &flag, indices, MPI_STATUSES_IGNORE))
STEP(test_all, POST; do MPI_Testall(2, requests, &flag, MPI_STATUSES_IGNORE); while (!flag))
STEP(test_any, POST; for (int n = 0; n < 2; n += flag) MPI_Testany(2, requests, indices, &flag, IGNORE))
STEP(test_some, POST; for (int n = 0; n < 2; n += flag) MPI_Testsome(2, requests, &flag, indices, MPI_STATUSES_IGNORE))
STEP(start_all, MPI_Startall(2, requests); MPI_Waitall(2, requests, MPI_STATUSES_IGNORE))

static MPI_Win window;
static MPI_Group everyone, other;
static double *exposed;
static int old;

static void expose(double value) {
  MPI_Win_allocate(size + 64, 8, MPI_INFO_NULL, WORLD, &exposed, &window);
  for (long i = 0; i <= size / 8; i++) exposed[i] = value;
  MPI_Comm_group(WORLD, &everyone);
  MPI_Group_excl(everyone, 1, &rank, &other);
  MPI_Barrier(WORLD);
}

static void to_write(void) { shape(1, 0), expose(0); }
static void to_read(void) { shape(0, 1), expose(rank + 1), type = MPI_DOUBLE; }
static void to_count(void) { shape(0, 0), expose(0), MPI_Win_lock_all(0, window); }
static void free_window(void) { MPI_Win_free(&window); }
static void stop_counting(void) { MPI_Win_unlock_all(window), free_window(); }
static int was_written(long i) { return exposed[0] == i + partner; }
static int was_read(long i) { return result[count - 1] == partner + 1; }
static int counted(long i) { return old == i; }

#define TARGET partner, 0, count, MPI_DOUBLE
#define LOCKED(name, ...) \
  STEP(name, MPI_Win_lock(MPI_LOCK_SHARED, partner, 0, window); __VA_ARGS__; MPI_Win_unlock(partner, window))

LOCKED(put, MPI_Put(SEND, TARGET, window))
LOCKED(rput, MPI_Rput(SEND, TARGET, window, requests); MPI_Wait(requests, IGNORE))
LOCKED(accumulate, MPI_Accumulate(SEND, TARGET, MPI_MAX, window))
LOCKED(raccumulate, MPI_Raccumulate(SEND, TARGET, MPI_MAX, window, requests); MPI_Wait(requests, IGNORE))
LOCKED(get, MPI_Get(RECV, TARGET, window))
LOCKED(rget, MPI_Rget(RECV, TARGET, window, requests); MPI_Wait(requests, IGNORE))
LOCKED(get_accumulate, MPI_Get_accumulate(SEND, RECV, TARGET, MPI_SUM, window))
STEP(fence, MPI_Win_fence(0, window); MPI_Put(SEND, TARGET, window); MPI_Win_fence(0, window))
STEP(post, MPI_Win_post(other, 0, window); MPI_Win_start(other, 0, window); MPI_Put(SEND, TARGET, window);
     MPI_Win_complete(window); MPI_Win_wait(window))
STEP(fetch, MPI_Fetch_and_op((int[]){1}, &old, MPI_INT, partner, 0, MPI_SUM, window); MPI_Win_flush(partner, window))
STEP(swap, int both[] = {iteration + 1, iteration};
     MPI_Compare_and_swap(both, both + 1, &old, MPI_INT, partner, 0, window); MPI_Win_flush(partner, window))

static MPI_Comm made, joined;

static void nothing(void) { shape(0, 0), MPI_Comm_group(WORLD, &everyone); }

static void join(void) { nothing(), MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, partner, 0, &joined); }
static void part(void) { MPI_Comm_free(&joined); }
static void own_array(void) { nothing(), result = allocate(512); }

#define MAKING(name, call) STEP(name, call; MPI_Comm_free(&made))

MAKING(dup, MPI_Comm_dup(WORLD, &made))
MAKING(split, MPI_Comm_split(WORLD, 0, -rank, &made))
MAKING(shared, MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &made))
MAKING(create, MPI_Comm_create(WORLD, everyone, &made))
MAKING(cart, MPI_Cart_create(WORLD, 1, (int[]){2}, (int[]){1}, 0, &made))
MAKING(graph, MPI_Dist_graph_create_adjacent(WORLD, 1, &partner, counts, 1, &partner, counts, MPI_INFO_NULL, 0, &made))
MAKING(inter, MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, partner, 0, &made))
MAKING(merge, MPI_Intercomm_merge(joined, rank, &made))
STEP(own_window, MPI_Win_create(result, 512, 8, MPI_INFO_NULL, WORLD, &window); free_window())
STEP(window, MPI_Win_allocate(512, 8, MPI_INFO_NULL, WORLD, &exposed, &window); free_window())
STEP(shared_window, MPI_Win_allocate_shared(512, 8, MPI_INFO_NULL, WORLD, &exposed, &window); free_window())

static char *packed;
static void with_bytes(void) { one_block(), packed = allocate(size); }

#define REPACK MPI_Pack(SEND, packed, size, &(int){0}, WORLD), MPI_Unpack(packed, size, &(int){0}, RECV, WORLD)

STEP(pack, packed = malloc(size); REPACK; free(packed))
STEP(pack_into, REPACK)
STEP(local, MPI_Reduce_local(mine, result, count, MPI_DOUBLE, MPI_MAX))

#define ROW(label, name, verify) {label, name##_step, name##_prepare, verify, free_requests}
#define PAIR(label, name) {label, name##_step, one_block, from_partner, free_requests}
#define WRITING(label, name) {label, name##_step, to_write, was_written, free_window}
#define READING(label, name) {label, name##_step, to_read, was_read, free_window}

const Work works[] = {
    ROW("barrier", barrier, NULL),
    ROW("bcast", bcast, from_root),
    ROW("gather", gather, from_each),
    ROW("gatherv", gatherv, from_each),
    ROW("scatter", scatter, from_root),
    ROW("scatterv", scatterv, from_root),
    ROW("allgather", allgather, from_each),
    ROW("allgatherv", allgatherv, from_each),
    ROW("alltoall", alltoall, from_each),
    ROW("alltoallv", alltoallv, from_each),
    ROW("alltoallw", alltoallw, from_each),
    ROW("reduce", reduce, summed),
    ROW("allreduce", allreduce, summed),
    ROW("scan", scan, prefix),
    ROW("exscan", exscan, from_root),
    ROW("reduceScatterBlock", reduce_scatter_block, summed),
    ROW("reduceScatter", reduce_scatter, summed),
    ROW("neighborAllgather", neighbor_allgather, from_partner),
    ROW("neighborAllgatherv", neighbor_allgatherv, from_partner),
    ROW("neighborAlltoall", neighbor_alltoall, from_partner),
    ROW("neighborAlltoallv", neighbor_alltoallv, from_partner),
    ROW("neighborAlltoallw", neighbor_alltoallw, from_partner),
    PAIR("send", send),
    PAIR("ssend", ssend),
    PAIR("wildcard", wildcard),
    PAIR("probe", probe),
    PAIR("mprobe", mprobe),
    PAIR("iprobe", iprobe),
    PAIR("improbe", improbe),
    PAIR("sendrecv", sendrecv),
    PAIR("waitAll", wait_all),
    PAIR("waitAny", wait_any),
    PAIR("waitSome", wait_some),
    PAIR("testAll", test_all),
    PAIR("testAny", test_any),
    PAIR("testSome", test_some),
    {"sendrecvReplace", replace_step, one_array, from_partner},
    {"startAll", start_all_step, persistent_pair, from_partner, free_requests},
    WRITING("put", put),
    WRITING("rput", rput),
    WRITING("accumulate", accumulate),
    WRITING("raccumulate", raccumulate),
    WRITING("fence", fence),
    WRITING("post", post),
    READING("get", get),
    READING("rget", rget),
    READING("getAccumulate", get_accumulate),
    {"fetchAndOp", fetch_step, to_count, counted, stop_counting},
    {"compareAndSwap", swap_step, to_count, counted, stop_counting},
    {"dup", dup_step, nothing},
    {"split", split_step, nothing},
    {"splitShared", shared_step, nothing},
    {"create", create_step, nothing},
    {"createCart", cart_step, nothing},
    {"createGraph", graph_step, nothing},
    {"createIntercomm", inter_step, nothing},
    {"merge", merge_step, join, NULL, part},
    {"createWindow", own_window_step, own_array},
    {"allocateWindow", window_step, nothing},
    {"allocateSharedWindow", shared_window_step, nothing},
    {"pack", pack_step, one_block, from_self},
    {"packInto", pack_into_step, with_bytes, from_self},
    {"reduceLocal", local_step, one_block, from_self},
    {0},
};
