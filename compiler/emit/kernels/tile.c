/* The model is a core that starts two multiplies and two loads per cycle, and takes four cycles per multiply.
 */
#include "emit/kernels/tile.h"

#include "support/numbers.h"

#include <math.h>

enum {
    SUMS_IN_FLIGHT = 8,
    FIRST_CACHE_BYTES = 28 << 10,
    SECOND_CACHE_BYTES = 600 << 10,
    SECOND_CACHE_BYTES_PER_CYCLE = 28,
    THIRD_CACHE_BYTES_PER_CYCLE = 10,
    TILE_OVERHEAD_CYCLES = 8,
};

int depth_splits(const Machine *machine, const Products *products, int sums, int64_t steps)
{
    int splits = 1;
    bool waits = !machine->is_microcontroller && products->lanes > 1 &&
                 (is_float(products->sum) || !machine->byte_dot_saturates);
    while (waits && sums * splits < SUMS_IN_FLIGHT && 2 * sums * splits <= machine->registers / 2 &&
           steps >= 4 * (int64_t)splits)
        splits *= 2;
    return splits;
}

int steps_per_trip(const Machine *machine, int sums)
{
    return !machine->is_microcontroller ? 1 : sums > SUMS_IN_FLIGHT ? 2 : 4;
}

static double cycles_per_byte(double working_set)
{
    if (working_set <= FIRST_CACHE_BYTES)
        return 0;
    return 1.0 /
           (working_set <= SECOND_CACHE_BYTES ? SECOND_CACHE_BYTES_PER_CYCLE : THIRD_CACHE_BYTES_PER_CYCLE);
}

typedef struct Model {
    const Machine *machine;
    const Products *products;
    TileProblem problem;
    double load_bytes; /* of one vector of weights */
} Model;

static double block_instructions(const Model *model, Tile tile, int vectors)
{
    const TileProblem *problem = &model->problem;
    int pixels = tile.rows * tile.columns;
    int sums = pixels * vectors;
    double multiplies = model->products->lanes == 1 && is_float(model->products->sum) ? 2 : 1;
    double loads = vectors * (model->load_bytes < 4 * model->products->lanes ? 3 : 1) + pixels;
    double step = sums * multiplies + loads + (3.0 + pixels) / steps_per_trip(model->machine, sums);
    double taps = (double)problem->taps * ((double)problem->steps * step + 4 + pixels);
    return (double)divide_up(problem->height, tile.rows) * (double)divide_up(problem->width, tile.columns) *
           (taps + sums * problem->finish_cost + TILE_OVERHEAD_CYCLES);
}

static double block_cycles(const Model *model, Tile tile, int vectors)
{
    const TileProblem *problem = &model->problem;
    const Products *products = model->products;
    if (!vectors)
        return 0;
    if (model->machine->is_microcontroller)
        return block_instructions(model, tile, vectors);
    int pixels = tile.rows * tile.columns;
    double depth = (double)problem->taps * (double)problem->steps;
    double multiplies = products->multiplier == MULTIPLY_BYTES && model->machine->byte_dot_saturates ? 2 : 1;
    multiplies = products->in_halves ? 2 : multiplies;
    double work = pixels * vectors * multiplies / 2;
    if (multiplies_in_stages(products))
        work += pixels * (vectors + 2) / 2.0; /* the pairwise adds, and repeating the input */
    double input_loads =
        multiplies_by_lane(model->machine, products) ? (double)pixels / products->lanes : pixels;
    double loads = (input_loads + vectors * (1 + problem->weights_straddle)) / 2.0;
    double wait = 4.0 / depth_splits(model->machine, products, pixels * vectors, problem->steps);
    double all_vectors = (double)divide_up(problem->outputs, products->lanes);
    double weight_bytes = depth * model->load_bytes *
                          (tile.weights_stay ? vectors + 2 * problem->weights_straddle : all_vectors);
    double fetches = vectors * model->load_bytes * cycles_per_byte(weight_bytes);
    double step = fmax(fmax(work, wait), fmax(loads, fetches)) + 0.2 * (loads + fetches) + 0.25;
    double tiles =
        (double)divide_up(problem->height, tile.rows) * (double)divide_up(problem->width, tile.columns);
    double finish =
        pixels * vectors * problem->finish_cost / 3.0 + TILE_OVERHEAD_CYCLES + 2.0 * (double)problem->taps;
    double input_bytes = (double)problem->input_bytes;
    return tiles * (depth * step + finish) +
           (tile.weights_stay ? input_bytes * cycles_per_byte(input_bytes) / 2 : 0);
}

static double tile_cycles(const Model *model, Tile tile)
{
    int64_t block = (int64_t)tile.vectors * model->products->lanes;
    int64_t blocks = model->problem.outputs / block;
    int rest = (int)divide_up(model->problem.outputs % block, model->products->lanes);
    /* Code has its price too: in the caches, in flash, and in the C compiler. */
    double code = 2.0 * tile.rows * tile.columns * ((blocks ? tile.vectors : 0) + rest);
    return (double)blocks * block_cycles(model, tile, tile.vectors) + block_cycles(model, tile, rest) + code;
}

static bool fits_registers(const Model *model, int pixels, int vectors)
{
    bool needs_temporary = !is_float(model->products->sum) && model->machine->byte_dot_saturates;
    /* Compilers keep the constants of the finish in registers too, and would rather reload weights. */
    int spare = 1 + 2 * (model->machine->registers > 16) + needs_temporary +
                (needs_temporary && model->products->multiplier == MULTIPLY_BYTES) +
                2 * (model->products->per_load > 1);
    if (multiplies_by_lane(model->machine, model->products))
        spare += pixels - 1 + 3 * multiplies_in_stages(model->products);
    int registers = registers_for(model->machine, model->products->sum);
    spare +=
        3 * (registers > model->machine->registers) - multiplies_by_scalar(model->machine, model->products);
    return pixels * vectors + (pixels > 1 ? vectors : 1) + spare <= registers;
}

Tile choose_tile(const Machine *machine, const Products *products, TileProblem problem)
{
    Model model = {machine, products, problem,
                   (double)products->lanes * products->per_lane * element_size(products->weights) /
                       products->per_load};
    Tile best = {1, 1, 1, false};
    double least = INFINITY;
    int64_t most_vectors = min64(divide_up(problem.outputs, products->lanes), 8);
    for (int vectors = 1; vectors <= most_vectors; vectors++) {
        for (int rows = 1; rows <= problem.height && fits_registers(&model, rows, vectors); rows++) {
            for (int columns = 1; columns <= problem.width && fits_registers(&model, rows * columns, vectors);
                 columns++) {
                for (int order = 0; order < 2; order++) {
                    Tile tile = {rows, columns, vectors, order};
                    double cycles = tile_cycles(&model, tile);
                    if (cycles < least) {
                        least = cycles;
                        best = tile;
                    }
                }
            }
        }
    }
    return best;
}
