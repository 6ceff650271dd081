/* The program that tenon builds around generated code. It reads a request from one file and writes the answer
 * to another, with the C library alone, so that it also runs on an emulated board. glue.h, which
 * host/glue.c writes, describes the model. */
#define _POSIX_C_SOURCE 200809L

#include "glue.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* As in host/program.c: what became of a run, and the duration of a request that is not to be timed. */
enum { HAS_RUN, IS_REFUSED, IS_REFUSED_BUT_WROTE };
enum { UNTIMED = -1 };

enum { UNWRITTEN = 0x7F };

static FILE *request, *answer;

static void fail(const char *path)
{
    perror(path);
    exit(EXIT_FAILURE);
}

static void get(void *data, size_t size)
{
    if (fread(data, 1, size, request) != size)
        fail(REQUEST_PATH);
}

static void put(const void *data, size_t size)
{
    if (fwrite(data, 1, size, answer) != size)
        fail(ANSWER_PATH);
}

static int64_t get_number(void)
{
    int64_t number;
    get(&number, sizeof number);
    return number;
}

static void put_number(int64_t number)
{
    put(&number, sizeof number);
}

static size_t buffer_sizes[PORT_COUNT + 1];

/* With -DLOOSE_BUFFERS in $CFLAGS, a buffer has the least alignment that generated code allows, and ends
 * where its block of the heap does, so that a sanitizer sees any overrun. */
static void *find_room(int port, size_t size)
{
#ifdef LOOSE_BUFFERS
    static char *blocks[PORT_COUNT + 1];
    if (skew_at(port)) {
        free(blocks[port]);
        if (!(blocks[port] = malloc((size_t)skew_at(port) + size)))
            fail("a buffer");
        return blocks[port] + skew_at(port);
    }
#endif
    (void)size;
    return room_at(port);
}

/* Without --resumable, start_run() does it all. */
static void run_model(void)
{
    start_run();
    while (!FINISHES_RUN())
        continue;
}

static int first_output(void)
{
    return entries[entry].first_port + entries[entry].inputs;
}

static int end_of_outputs(void)
{
    return first_output() + entries[entry].outputs;
}

/* Outputs that have no skew lie in the context, and may share their bytes with inputs. */
static void get_run(void)
{
    entry = (int)get_number();
    if (get_number())
        reset_model();
    for (int i = 0; i < entries[entry].sizes; i++)
        sizes.values[i] = (int32_t)get_number();
    for (int port = entries[entry].first_port; port < end_of_outputs(); port++) {
        buffer_sizes[port] = (size_t)get_number();
        buffers[port] = find_room(port, buffer_sizes[port]);
        if (port < first_output())
            get(buffers[port], buffer_sizes[port]);
        else if (skew_at(port))
            memset(buffers[port], UNWRITTEN, buffer_sizes[port]);
    }
    has_run = 1;
}

static int outcome(void)
{
    for (int port = first_output(); port < end_of_outputs() && !has_run; port++)
        for (size_t i = 0; i < buffer_sizes[port] && skew_at(port); i++)
            if (((const char *)buffers[port])[i] != UNWRITTEN)
                return IS_REFUSED_BUT_WROTE;
    return has_run ? HAS_RUN : IS_REFUSED;
}

static void put_results(void)
{
    put_number(outcome());
    for (int i = 0; i < entries[entry].sizes; i++)
        put_number(sizes.values[i]);
    for (int port = first_output(); port < end_of_outputs(); port++) {
        put_number((int64_t)buffer_sizes[port]);
        put(buffers[port], buffer_sizes[port]);
    }
}

static void insist_on_run(void)
{
    if (has_run)
        return;
    fputs("a state would outgrow its bound\n", stderr);
    exit(EXIT_FAILURE);
}

/* Every timed run starts with its states as long as the first one's were. */
static int32_t kept_sizes[KEPT_COUNT + 1];

static void note_kept_sizes(void)
{
    for (int i = 0; i < KEPT_COUNT; i++)
        memcpy(&kept_sizes[i], context.memory + kept_offsets[i], sizeof *kept_sizes);
}

static void rewind_kept_sizes(void)
{
    for (int i = 0; i < KEPT_COUNT; i++)
        memcpy(context.memory + kept_offsets[i], &kept_sizes[i], sizeof *kept_sizes);
}

/* One for each layer, then one that measures the clock itself, then the whole run. */
enum { CLOCK = LAYER_COUNT, WHOLE, TIMER_COUNT };

#if defined(ON_BOARD) || defined(COUNTED)
#include "board.h"

#ifdef COUNTED
#include <fcntl.h>
#include <unistd.h>

/* See counter.c. */
int64_t board_ticks(void)
{
    static int file;
    int64_t count;
    file = file ? file : open(COUNTER_PATH, O_RDONLY);
    if (pread(file, &count, sizeof count, 0) != sizeof count)
        fail(COUNTER_PATH);
    return count;
}

Footprint board_measure(void (*action)(void))
{
    (void)action;
    return (Footprint){0};
}
#endif

static struct {
    int64_t ticks, readings;
} timers[TIMER_COUNT + 1]; /* the last takes what came before the run */

__attribute__((noinline)) void AFTER_LAYER(int index)
{
    static int64_t last_tick;
    int64_t tick = board_ticks();
    timers[index].ticks += tick - last_tick;
    timers[index].readings++;
    last_tick = tick;
}

static void count_one_run(void)
{
    AFTER_LAYER(TIMER_COUNT);
    AFTER_LAYER(CLOCK);
    run_model();
    AFTER_LAYER(WHOLE);
}

/* Answers with the number of slices, and the ticks of the longest, with one reading as AFTER_LAYER has. */
static void count_slices(void)
{
    int64_t slices = 0, longest = 0;
    for (int is_over = !IS_SLICED; !is_over; slices++) {
        if (!slices)
            start_run();
        AFTER_LAYER(TIMER_COUNT);
        timers[WHOLE].ticks = 0;
        is_over = FINISHES_RUN();
        AFTER_LAYER(WHOLE);
        longest = timers[WHOLE].ticks > longest ? timers[WHOLE].ticks : longest;
    }
    put_number(slices);
    put_number(longest);
}

/* Instructions are counted exactly, so one run is enough. Answers with the timers, the footprint and the
 * slices. */
static void time_runs(int64_t duration)
{
    (void)duration;
    count_one_run();
    insist_on_run();
    rewind_kept_sizes();
    put(timers, TIMER_COUNT * sizeof *timers);
    Footprint footprint = board_measure(run_model);
    put(&footprint, sizeof footprint);
    rewind_kept_sizes();
    count_slices();
}
#else
static int64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static int64_t spent[TIMER_COUNT], last_tick;

void AFTER_LAYER(int index)
{
    int64_t tick = nanoseconds();
    spent[index] += tick - last_tick;
    last_tick = tick;
}

static void time_batch(int64_t runs)
{
    memset(spent, 0, sizeof spent);
    int64_t start = last_tick = nanoseconds();
    for (int64_t run = 0; run < runs; run++) {
        rewind_kept_sizes();
        run_model();
        if (LAYER_COUNT) {
            AFTER_LAYER(WHOLE); /* or the wait for threads to leave would count as the cost of a reading */
            AFTER_LAYER(CLOCK);
        }
    }
    spent[WHOLE] = nanoseconds() - start;
}

/* Answers with the number of slices, and the time of the longest. Any may be interrupted, so each counts for
 * its least time in several runs. */
static void time_slices(void)
{
    enum { RUNS = 5, MOST_SLICES = 1 << 16 }; /* later ones are taken to be like those */
    static int64_t least[MOST_SLICES];
    int64_t slices = 0, longest = 0;
    for (int run = 0; run < RUNS * IS_SLICED; run++) {
        rewind_kept_sizes();
        start_run();
        slices = longest = 0;
        for (int is_over = 0; !is_over; slices++) {
            int64_t start = nanoseconds();
            is_over = FINISHES_RUN();
            int64_t time = nanoseconds() - start;
            if (slices >= MOST_SLICES)
                continue;
            least[slices] = least[slices] && least[slices] < time ? least[slices] : time;
            longest = least[slices] > longest ? least[slices] : longest;
        }
    }
    put_number(slices);
    put_number(longest);
}

/* Answers with the runs per batch, the batches, each timer's least time for a batch, and the slices. */
static void time_runs(int64_t duration)
{
    enum { BATCH_NANOSECONDS = 200000, FEWEST_BATCHES = 3 };
    static int64_t least[TIMER_COUNT];
    run_model();
    insist_on_run();
    int64_t runs = 1;
    /* One long batch may only have been interrupted. */
    for (int long_batches = 0; long_batches < 2 && runs < BATCH_NANOSECONDS;) {
        time_batch(runs);
        long_batches = spent[WHOLE] < BATCH_NANOSECONDS ? 0 : long_batches + 1;
        runs *= long_batches ? 1 : 2;
    }
    int64_t batches = 0;
    for (int64_t start = nanoseconds(); batches < FEWEST_BATCHES || nanoseconds() - start < duration;
         batches++) {
        time_batch(runs);
        for (int i = 0; i < TIMER_COUNT; i++)
            least[i] = batches && least[i] < spent[i] ? least[i] : spent[i];
    }
    put(&runs, sizeof runs);
    put(&batches, sizeof batches);
    put(least, sizeof least);
    time_slices();
}
#endif

static void load_weights(void)
{
#ifdef WEIGHTS_PATH
    static char *room;
    FILE *file = fopen(WEIGHTS_PATH, "rb");
    if (!file || !(room = malloc((size_t)WEIGHTS(BYTES) + WEIGHTS(ALIGNMENT))))
        fail(WEIGHTS_PATH);
    room += -(uintptr_t)room % WEIGHTS(ALIGNMENT);
    if (!LOAD_WEIGHTS(&context, room, fread(room, 1, WEIGHTS(BYTES), file))) {
        fputs("this processor cannot use the file of weights\n", stderr);
        exit(EXIT_FAILURE);
    }
    fclose(file);
#endif
}

int main(void)
{
    if (!(request = fopen(REQUEST_PATH, "rb")))
        fail(REQUEST_PATH);
    if (!(answer = fopen(ANSWER_PATH, "wb")))
        fail(ANSWER_PATH);
    int64_t duration = get_number();
    int64_t count = get_number();
    memset(&context, 0x7F, sizeof context); /* nothing may rely on zeroed memory */
    load_weights();
    reset_model();
    /* Of runs that are to be timed, all but the last only prepare the state. */
    for (int64_t run = 0; run < count - (duration != UNTIMED); run++) {
        get_run();
        run_model();
        if (duration == UNTIMED)
            put_results();
        else
            insist_on_run();
    }
    if (duration != UNTIMED) {
        get_run();
        note_kept_sizes();
        time_runs(duration);
    }
    if (fclose(answer))
        fail(ANSWER_PATH);
    fclose(request);
    return EXIT_SUCCESS;
}
