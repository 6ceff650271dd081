/* A program written against the headers of a pool, of tables of names, of weights in a file, and of a decoder. */
#include "decoder.h"
#include "loaded.h"
#include "pets.h"
#include "pooled.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

static void run_in_turn(void *self, tenon_task *task, void *argument, int count)
{
    assert(self && count == POOLED_THREADS);
    for (int index = 0; index < count; index++)
        task(argument, index);
}

static void rest(void *self)
{
    (void)self;
}

static void check_pool(void)
{
    static pooled_context context;
    tenon_pool pool = {.run = run_in_turn, .rest = rest, .self = &context};
    int8_t x[POOLED_INPUT_0_COUNT];
    float reals[2], y[2];
    pooled_quantize_input_0_array((const float[]){1, -2}, x);
    pooled_reset(&context);
    pooled_run(&context, x, reals);
    pooled_run_on(&pool, &context, x, y);
    assert(POOLED_THREADS == 2 && reals[0] == 2 && y[0] == 4 && y[1] == -8);
}

static void check_names(void)
{
    static pets_context context;
    int64_t sound = pets_input_0_index("purr"), pet;
    float scores[PETS_OUTPUT_1_NAMES];
    pets_reset(&context);
    pets_run(&context, &sound, &pet, scores);
    assert(PETS_INPUT_0_NAMES == 2 && pets_input_0_index("moo") == -1 && scores[1] == 1);
    assert(!strcmp(pets_output_0_name(pet), "cat") && !strcmp(pets_output_1_name(0), "dog"));
}

static void check_weights(void)
{
    static loaded_context context;
    static _Alignas(LOADED_WEIGHTS_ALIGNMENT) unsigned char weights[LOADED_WEIGHTS_BYTES];
    FILE *file = fopen("out/loaded.weights", "rb");
    assert(file && fread(weights, sizeof weights, 1, file) == 1 && !fclose(file));
    assert(!loaded_load(&context, weights, sizeof weights - 1) && loaded_load(&context, weights, sizeof weights));
    assert(loaded_loaded_file(&context) == weights && loaded_quantize_input_0(&context, 2) == 5);
    assert(loaded_input_0_scale(&context) == 0.5f && loaded_input_0_zero_point(&context) == 1);
}

static void check_decoder(void)
{
    static decoder_context context;
    const int32_t tokens[DECODER_TOKENS_MAX] = {0, 2, 1};
    float logits[DECODER_OUTPUT_0_COUNT];
    decoder_reset(&context);
    assert(decoder_run(&context, &(decoder_sizes){.tokens = 3}, tokens, logits));
    assert(!decoder_run(&context, &(decoder_sizes){.tokens = 2}, tokens, logits));
}

int main(void)
{
    check_pool();
    check_names();
    check_weights();
    check_decoder();
}
