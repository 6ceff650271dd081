/* Each step makes the one change that takes away most error for its price. */
#include "quantize/search/frontier.h"

#include <math.h>
#include <string.h>

static double price_of(Choice choice, Pricing pricing)
{
    return pricing.per_cycle * choice.cost.cycles + pricing.per_byte * choice.cost.bytes;
}

static double harm_of(Choice choice, Pricing pricing)
{
    return choice.noise + pricing.noise_per_cycle * choice.cost.cycles;
}

static int cheapest_choice(LayerChoices layer, Pricing pricing)
{
    int best = 0;
    for (int i = 1; i < layer.choices.count; i++) {
        Choice choice = layer.choices.items[i];
        double saving = price_of(layer.choices.items[best], pricing) - price_of(choice, pricing);
        if (saving > 0 ||
            (saving == 0 && harm_of(choice, pricing) < harm_of(layer.choices.items[best], pricing)))
            best = i;
    }
    return best;
}

static Point point_of(Job *job, Menu menu, const int *picks)
{
    Point point = {.picks =
                       memcpy(NEW_ARRAY(job, int, menu.count), picks, (size_t)menu.count * sizeof *picks)};
    for (int i = 0; i < menu.count; i++) {
        Choice choice = menu.items[i].choices.items[picks[i]];
        point.cycles += choice.cost.cycles;
        point.bytes += choice.cost.bytes;
        point.noise += choice.noise;
    }
    return point;
}

/* A change that costs nothing, or saves, counts as costing very little. */
static double worth_of(Choice from, Choice to, Pricing pricing, double bytes)
{
    if (pricing.most_bytes && bytes + to.cost.bytes - from.cost.bytes > pricing.most_bytes)
        return 0;
    return (harm_of(from, pricing) - harm_of(to, pricing)) /
           fmax(price_of(to, pricing) - price_of(from, pricing), 0x1p-40);
}

static bool take_best_step(Menu menu, Pricing pricing, double bytes, int *picks)
{
    double best_worth = 0;
    int best_layer = 0;
    int best_choice = 0;
    for (int layer = 0; layer < menu.count; layer++) {
        const Choice *choices = menu.items[layer].choices.items;
        for (int i = 0; i < menu.items[layer].choices.count; i++) {
            double worth = worth_of(choices[picks[layer]], choices[i], pricing, bytes);
            if (worth > best_worth) {
                best_worth = worth;
                best_layer = layer;
                best_choice = i;
            }
        }
    }
    if (best_worth > 0)
        picks[best_layer] = best_choice;
    return best_worth > 0;
}

Frontier find_frontier(Job *job, Menu menu, Pricing pricing)
{
    int *picks = NEW_ARRAY(job, int, menu.count);
    for (int i = 0; i < menu.count && !pricing.starts_plain; i++)
        picks[i] = cheapest_choice(menu.items[i], pricing);
    Frontier frontier = {0};
    do {
        Point point = point_of(job, menu, picks);
        PUSH(job, frontier, point);
    } while (take_best_step(menu, pricing, frontier.items[frontier.count - 1].bytes, picks));
    return frontier;
}
