/* Plays a chain through. A band is computed only when a later stage needs it, so windows stay as small as
 * they can, and the sizes and distances are those that were seen.
 *
 * A chain may go from the last row to the first. Positions are then counted from the buffer's end. */
#include "backend/allocate/bands.h"
#include "support/numbers.h"

typedef struct Player Player;

typedef struct Use {
    Player *player;
    const Track *track;
} Use;

/* A buffer, as the chain goes through it. */
typedef struct Stream {
    Buffer *buffer;
    LIST(Use) uses;
    int64_t grain; /* a window starts at a multiple of this, so that bands keep their alignment */
    int64_t length;
    int64_t reached; /* the end of what has been touched */
    bool is_window;
    int window_number;               /* from 1, once it has had to slide */
    int64_t needed, capacity, start; /* of a window */
} Stream;

struct Player {
    const Stage *stage;
    Stream **streams; /* by track */
    int64_t band, bands, bands_in_slab;
    bool is_last; /* nothing in the chain waits for it */
};

typedef struct Play {
    Job *job;
    const Entry *entry;
    const Chain *chain;
    Chain *recording; /* if the turns are to be written */
    Player *players;
    LIST(Stream *) streams;
    bool is_backward;
    Stream *spent, *fresh; /* the largest that the chain uses up, and the largest that it makes */
    int64_t lead;          /* how far the start of `fresh` must be before that of `spent` */
    int slack;
    ChainCost cost;
} Play;

int turn_length(const Chain *chain, int64_t number)
{
    return 1 + (number < chain->stages.count ? chain->stages.items[number]->tracks.count : 3);
}

static bool is_done(const Player *player)
{
    return player->band == player->bands;
}

/* How far the next band is from the first, if each row moves it by `stride`. */
static int64_t next_travel(const Play *play, Use use, int64_t stride)
{
    const Stage *stage = use.player->stage;
    int64_t last = stage->rows - stage->height;
    int64_t slab = use.player->band / use.player->bands_in_slab;
    int64_t row = min64(use.player->band % use.player->bands_in_slab * stage->height, last);
    return play->is_backward ? (stage->slabs - 1 - slab) * use.track->slab_stride + (last - row) * stride
                             : slab * use.track->slab_stride + row * stride;
}

static int64_t next_position(const Play *play, const Stream *stream, Use use)
{
    int64_t first = use.track->first + next_travel(play, use, use.track->stride);
    return play->is_backward ? stream->length - first - use.track->span : first;
}

/* A last band that is moved back adds nothing to the rows that it shares with the one before. */
static int64_t first_unwritten(const Play *play, const Stream *stream, Use use)
{
    const Stage *stage = use.player->stage;
    int64_t end = (use.player->band % use.player->bands_in_slab + 1) * stage->height;
    return next_position(play, stream, use) + max64(end - stage->rows, 0) * use.track->stride;
}

/* Where what is still to be touched begins. */
static int64_t first_wanted(const Play *play, const Stream *stream)
{
    int64_t first = INT64_MAX;
    for (int i = 0; i < stream->uses.count; i++)
        if (!is_done(stream->uses.items[i].player))
            first = min64(first, next_position(play, stream, stream->uses.items[i]));
    return first;
}

static int64_t in_bytes(const Stream *stream, int64_t count)
{
    return count * element_size(stream->buffer->element);
}

static void slide_window(const Play *play, Stream *stream, int64_t start)
{
    int64_t kept = stream->reached - start;
    int64_t places[] = {0, start - stream->start};
    stream->start = start;
    if (kept <= 0)
        return;
    Job *job = play->entry->graph->job;
    Chain *chain = play->recording;
    if (!stream->window_number) {
        PUSH(job, chain->windows,
             (RowWindow){stream->buffer, stream->uses.items[0].player->stage->step_index});
        stream->window_number = chain->windows.count;
    }
    PUSH(job, chain->turns, chain->stages.count + stream->window_number - 1);
    for (int i = 0; i < 2; i++)
        PUSH(job, chain->turns,
             in_bytes(stream, play->is_backward ? stream->capacity - places[i] - kept : places[i]));
    PUSH(job, chain->turns, in_bytes(stream, kept));
}

static void touch(Play *play, Stream *stream, Use use)
{
    int64_t end = max64(stream->reached, next_position(play, stream, use) + use.track->span);
    if (stream->is_window && end > stream->reached) {
        int64_t start = first_wanted(play, stream) / stream->grain * stream->grain;
        stream->needed = max64(stream->needed, end - start);
        if (play->recording && end > stream->start + stream->capacity)
            slide_window(play, stream, start);
    }
    stream->reached = end;
}

static void record_call(const Play *play, Player *player)
{
    Job *job = play->entry->graph->job;
    PUSH(job, play->recording->turns, player - play->players);
    for (int i = 0; i < player->stage->tracks.count; i++) {
        const Track *track = &player->stage->tracks.items[i];
        const Stream *stream = player->streams[i];
        int64_t origin =
            play->is_backward ? stream->length - stream->start - stream->capacity : stream->start;
        PUSH(job, play->recording->turns,
             track->offset + next_travel(play, (Use){player, track}, track->row_stride) -
                 (stream->is_window ? origin : 0));
    }
}

static void measure_lead(Play *play)
{
    int64_t wanted = first_wanted(play, play->spent);
    if (wanted != INT64_MAX && play->fresh->reached)
        play->lead =
            max64(play->lead, in_bytes(play->fresh, play->fresh->reached) - in_bytes(play->spent, wanted));
}

static void take_turn(Play *play, Player *player)
{
    const Stage *stage = player->stage;
    for (int i = 1; i < stage->tracks.count; i++) {
        const Stream *stream = player->streams[i];
        const Track *track = &stage->tracks.items[i];
        int64_t end = next_position(play, stream, (Use){player, track}) + track->span;
        for (const Use *use = stream->uses.items; use->player < player; use++)
            while (use->track == use->player->stage->tracks.items && !is_done(use->player) &&
                   first_unwritten(play, stream, *use) < end)
                take_turn(play, use->player);
    }
    for (int i = 0; i < stage->tracks.count; i++)
        touch(play, player->streams[i], (Use){player, &stage->tracks.items[i]});
    if (play->fresh)
        measure_lead(play);
    if (play->recording)
        record_call(play, player);
    player->band++;
}

static double progress(const Play *play, Player *player)
{
    const Stream *output = player->streams[0];
    return (double)next_position(play, output, (Use){player, player->stage->tracks.items}) /
           (double)output->length;
}

/* Stages whose results leave the chain keep pace with each other. Rows that nothing needs are left out. */
static void play_through(Play *play)
{
    int count = play->chain->stages.count;
    for (int i = 0; i < count; i++)
        play->players[i].band = 0;
    for (int i = 0; i < play->streams.count; i++)
        play->streams.items[i]->reached = 0;
    for (;;) {
        Player *slowest = NULL;
        for (Player *player = play->players; player < play->players + count; player++)
            if (player->is_last && !is_done(player) &&
                (!slowest || progress(play, player) < progress(play, slowest)))
                slowest = player;
        if (!slowest)
            return;
        take_turn(play, slowest);
    }
}

static Stream *stream_of(Play *play, Buffer *buffer)
{
    for (int i = play->streams.count - 1; i >= 0; i--)
        if (play->streams.items[i]->buffer == buffer)
            return play->streams.items[i];
    Stream *stream = NEW(play->job, Stream);
    int size = element_size(buffer->element);
    *stream = (Stream){.buffer = buffer,
                       .grain = max64(play->entry->machine->alignment / size, 1),
                       .length = buffer->size / size};
    PUSH(play->job, play->streams, stream);
    return stream;
}

static void keep_larger(Stream **kept, Stream *stream)
{
    if (!*kept || stream->buffer->size > (*kept)->buffer->size)
        *kept = stream;
}

static void classify_stream(Play *play, Stream *stream)
{
    Buffer *buffer = stream->buffer;
    Buffer *owner = buffer_owner(buffer);
    bool is_born = (owner->storage == IN_ARENA || owner->storage == IN_OUTPUT) &&
                   owner->first_step >= play->chain->first_step;
    bool dies = owner->last_step < play->chain->end_step;
    stream->is_window = buffer->first_step < 0 || (is_born && dies);
    if (stream->is_window)
        stream->length = round_up(stream->length, stream->grain);
    else if ((is_born || dies) && buffer_needs_room(play->entry, owner))
        keep_larger(is_born ? &play->fresh : &play->spent, stream);
}

static void cast_players(Play *play)
{
    StageList stages = play->chain->stages;
    bool has_partial_sums = false;
    play->players = NEW_ARRAY(play->job, Player, stages.count);
    for (int i = 0; i < stages.count; i++) {
        const Stage *stage = stages.items[i];
        Player *player = &play->players[i];
        *player = (Player){stage, NEW_ARRAY(play->job, Stream *, stage->tracks.count),
                           .bands = band_count(stage), .bands_in_slab = band_count(stage) / stage->slabs};
        for (int k = 0; k < stage->tracks.count; k++) {
            const Track *track = &stage->tracks.items[k];
            Stream *stream = player->streams[k] = stream_of(play, track->buffer);
            stream->grain = common_divisor(common_divisor(stream->grain, track->stride), track->slab_stride);
            PUSH(play->job, stream->uses, (Use){player, track});
        }
        has_partial_sums = has_partial_sums || stage->tracks.items[0].buffer->first_step < 0;
    }
    for (int i = 0; i < play->streams.count; i++)
        classify_stream(play, play->streams.items[i]);
    for (int i = 0; i < stages.count; i++)
        play->players[i].is_last = !play->players[i].streams[0]->is_window;
    if (!play->spent || has_partial_sums || !play->entry->aims.ram_budget)
        play->fresh = NULL;
}

/* How far apart the starts of the two buffers must be. The fresh one is the lower, unless going backward. */
static int64_t least_distance(const Play *play)
{
    int64_t growth = play->fresh->buffer->size - play->spent->buffer->size;
    return max64(play->is_backward ? play->lead - growth : play->lead, 0);
}

static void size_windows(Play *play)
{
    for (int i = 0; i < play->streams.count; i++) {
        Stream *stream = play->streams.items[i];
        if (!stream->is_window)
            continue;
        int64_t least = round_up(stream->needed, stream->grain);
        const Stage *writer = stream->uses.items[0].player->stage;
        int64_t band = max64(writer->tracks.items[0].span, writer->tracks.items[0].stride * writer->height);
        int64_t kept = max64(least - round_up(band, stream->grain), 0);
        stream->capacity = min64(kept ? least * play->slack : least, stream->length);
        int64_t whole = stream->buffer->first_step < 0 ? 0 : stream->buffer->size;
        play->cost.saved_bytes += whole - in_bytes(stream, stream->capacity);
        int64_t cache = play->entry->machine->cache_bytes;
        if (in_bytes(stream, least) <= cache)
            play->cost.cached_bytes += max64(whole - cache, 0);
        play->cost.moved_bytes += in_bytes(stream, kept) *
                                  ((stream->length - stream->capacity) / max64(stream->capacity - kept, 1));
    }
}

static void rehearse(Job *scratch, void *argument)
{
    Play *play = argument;
    play->job = scratch;
    cast_players(play);
    play_through(play);
    size_windows(play);
    if (play->fresh)
        play->cost.saved_bytes +=
            shared_bytes(play->fresh->buffer, play->spent->buffer, least_distance(play));
}

ChainCost measure_chain(const Entry *entry, const Chain *chain, int slack)
{
    Play play = {.entry = entry, .chain = chain, .slack = slack};
    with_scratch(entry->graph->job, rehearse, &play);
    return play.cost;
}

void write_turns(Entry *entry, Chain *chain, int slack)
{
    Job *job = entry->graph->job;
    Play play = {.job = job, .entry = entry, .chain = chain, .slack = slack};
    cast_players(&play);
    /* Going down and up in turn, a run of such chains stays in one place. */
    play.is_backward = play.fresh && buffer_owner(play.spent->buffer)->side == SIDE_LOW;
    play_through(&play);
    size_windows(&play);
    if (play.fresh)
        let_overlap(play.fresh->buffer, buffer_owner(play.spent->buffer), !play.is_backward,
                    least_distance(&play));
    for (int i = 0; i < play.streams.count; i++) {
        Stream *stream = play.streams.items[i];
        if (!stream->is_window)
            continue;
        if (stream->buffer->first_step < 0)
            PUSH(job, entry->buffers, stream->buffer);
        stream->buffer->first_step = chain->first_step;
        stream->buffer->last_step = chain->end_step - 1;
        stream->buffer->size = in_bytes(stream, stream->capacity);
    }
    play.recording = chain;
    play_through(&play);
}
