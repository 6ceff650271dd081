/* Reorders each straight run of steps, if another order needs less memory.
 *
 * Two orders are tried: the model's own, and depth first with the hungriest operand first. In both, a step
 * that frees as much as it takes runs as soon as it can. */
#include "backend/allocate/allocate.h"
#include "support/numbers.h"
#include "support/table.h"

#include <stdlib.h>

typedef struct Task Task;
typedef LIST(Task *) TaskList;

/* A buffer, within the run. */
typedef struct Room {
    Buffer *buffer;
    int64_t taken, freed; /* bytes, at its first use and after its last */
    Task *writer;
    TaskList users;
    int first_reader; /* among the users, since the writer */
    int uses_left;
} Room;

struct Task {
    Step *step;
    int index;
    TaskList before, after;
    LIST(Room *) rooms;
    int64_t hunger; /* what it needs with all before it, as if they were a tree, less its result */
    int waits, visited;
    bool is_done;
};

typedef struct Run {
    Job *job;
    Entry *entry;
    int first, end;
    TaskList tasks;
    Table rooms_by_buffer;
    LIST(Room *) rooms;
} Run;

static Room *room_of(Run *run, Buffer *buffer)
{
    Room *room = table_get_bytes(&run->rooms_by_buffer, (const void *)&buffer, sizeof(Buffer *));
    if (room)
        return room;
    room = NEW(run->job, Room);
    room->buffer = buffer;
    if (buffer_needs_room(run->entry, buffer) && buffer->storage != IN_STATE) {
        room->taken = buffer->storage != IN_INPUT && buffer->first_step >= run->first ? buffer->size : 0;
        room->freed = buffer->storage != IN_OUTPUT && buffer->last_step < run->end ? buffer->size : 0;
    }
    table_set_bytes(run->job, &run->rooms_by_buffer, (const void *)&room->buffer, sizeof(Buffer *), room);
    PUSH(run->job, run->rooms, room);
    return room;
}

static void wait_for(const Run *run, Task *task, Task *earlier)
{
    if (!earlier || earlier == task)
        return;
    PUSH(run->job, task->before, earlier);
    PUSH(run->job, earlier->after, task);
}

static void note_use(Run *run, Task *task, Buffer *buffer, bool writes)
{
    Room *room = room_of(run, buffer_owner(buffer));
    wait_for(run, task, room->writer);
    if (!room->users.count || room->users.items[room->users.count - 1] != task) {
        PUSH(run->job, room->users, task);
        PUSH(run->job, task->rooms, room);
    }
    for (; writes && room->first_reader < room->users.count; room->first_reader++)
        wait_for(run, task, room->users.items[room->first_reader]);
    if (writes)
        room->writer = task;
}

static int hungrier_first(const void *first, const void *second)
{
    const Task *a = *(Task *const *)first;
    const Task *b = *(Task *const *)second;
    return a->hunger != b->hunger ? (a->hunger < b->hunger) - (a->hunger > b->hunger) : a->index - b->index;
}

static void add_task(Run *run, int index)
{
    Task *task = NEW(run->job, Task);
    *task = (Task){.step = run->entry->steps.items[index], .index = index};
    for (int i = 0; i < step_place_count(task->step); i++)
        if (step_buffer(task->step, i) && step_buffer(task->step, i)->storage != IN_CONSTANT)
            note_use(run, task, step_buffer(task->step, i), i == 0);
    if (task->before.count)
        qsort((void *)task->before.items, (size_t)task->before.count, sizeof(Task *), hungrier_first);
    int64_t held = 0;
    int64_t peak = 0;
    for (int i = 0; i < task->before.count; i++) {
        const Task *earlier = task->before.items[i];
        held += earlier->rooms.items[0]->taken;
        peak = max64(peak, held + earlier->hunger);
    }
    task->hunger = max64(peak - task->rooms.items[0]->taken, held);
    PUSH(run->job, run->tasks, task);
}

static TaskList depth_first(const Run *run)
{
    TaskList order = {0};
    TaskList path = {0};
    for (int i = 0; i < run->tasks.count; i++) {
        if (!run->tasks.items[i]->after.count)
            PUSH(run->job, path, run->tasks.items[i]);
        while (path.count) {
            Task *task = path.items[path.count - 1];
            if (task->visited >= task->before.count) {
                task->visited++;
                path.count--;
                PUSH(run->job, order, task);
                continue;
            }
            Task *earlier = task->before.items[task->visited++];
            if (!earlier->visited)
                PUSH(run->job, path, earlier);
        }
    }
    return order;
}

static int64_t bytes_taken(const Task *task)
{
    int64_t bytes = 0;
    for (int i = 0; i < task->rooms.count; i++)
        if (task->rooms.items[i]->uses_left == task->rooms.items[i]->users.count)
            bytes += task->rooms.items[i]->taken;
    return bytes;
}

static int64_t bytes_freed(const Task *task)
{
    int64_t bytes = 0;
    for (int i = 0; i < task->rooms.count; i++)
        bytes += task->rooms.items[i]->uses_left == 1 ? task->rooms.items[i]->freed : 0;
    return bytes;
}

/* Adds to `stirred` the tasks that it may have made ready, or worth running. */
static void finish_task(const Run *run, Task *task, TaskList *stirred)
{
    task->is_done = true;
    for (int i = 0; i < task->after.count; i++)
        if (!--task->after.items[i]->waits)
            PUSH(run->job, *stirred, task->after.items[i]);
    for (int i = 0; i < task->rooms.count; i++) {
        Room *room = task->rooms.items[i];
        room->uses_left--;
        for (int k = 0; room->uses_left == 1 && k < room->users.count; k++)
            PUSH(run->job, *stirred, room->users.items[k]);
    }
}

typedef struct Outcome {
    TaskList order;
    int64_t peak;
} Outcome;

static Outcome follow(const Run *run, TaskList wanted, bool is_eager)
{
    for (int i = 0; i < run->rooms.count; i++)
        run->rooms.items[i]->uses_left = run->rooms.items[i]->users.count;
    for (int i = 0; i < wanted.count; i++) {
        wanted.items[i]->waits = wanted.items[i]->before.count;
        wanted.items[i]->is_done = false;
    }
    Outcome outcome = {0};
    TaskList stirred = {0};
    int64_t bytes = 0;
    for (int next = 0; next < wanted.count;) {
        bool is_early = is_eager && stirred.count;
        Task *task = is_early ? stirred.items[--stirred.count] : wanted.items[next++];
        if (task->is_done || (is_early && (task->waits || bytes_taken(task) > bytes_freed(task))))
            continue;
        bytes += bytes_taken(task);
        outcome.peak = max64(outcome.peak, bytes);
        bytes -= bytes_freed(task);
        finish_task(run, task, &stirred);
        PUSH(run->job, outcome.order, task);
    }
    return outcome;
}

static void adopt(const Run *run, TaskList order)
{
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < order.count; i++) {
            Step *step = run->entry->steps.items[run->first + i] = order.items[i]->step;
            for (int k = 0; k < step_place_count(step); k++) {
                Buffer *buffer = step_buffer(step, k);
                if (pass) {
                    use_buffer(buffer, run->first + i);
                } else if (buffer) { /* forgets the uses within the run */
                    buffer->first_step = buffer->first_step >= run->first ? run->end : buffer->first_step;
                    buffer->last_step = buffer->last_step < run->end ? run->first : buffer->last_step;
                }
            }
        }
    }
}

static void order_run(Job *scratch, void *argument)
{
    Run *run = argument;
    run->job = scratch;
    for (int i = run->first; i < run->end; i++)
        add_task(run, i);
    Outcome given = follow(run, run->tasks, false);
    Outcome eager = follow(run, run->tasks, true);
    Outcome deep = follow(run, depth_first(run), true);
    if (min64(eager.peak, deep.peak) < given.peak)
        adopt(run, deep.peak < eager.peak ? deep.order : eager.order);
}

/* A user's function may have side effects. */
static bool can_move(const Step *step)
{
    return step_kind_info[step->kind].is_layer && step->kind != STEP_CALL;
}

void order_steps(Entry *entry)
{
    for (int first = 0, end = 0; first < entry->steps.count; first = ++end) {
        while (end < entry->steps.count && can_move(entry->steps.items[end]))
            end++;
        if (end - first > 2)
            with_scratch(entry->graph->job, order_run, &(Run){.entry = entry, .first = first, .end = end});
    }
}
