/* What the passes that move biases share. */
#ifndef TENON_PASSES_BIAS_H
#define TENON_PASSES_BIAS_H

#include "ir/graph.h"

/* A map of two operands, one of them a constant with a value per channel of a node that the other one views.
 */
typedef struct ChannelMap {
    Node *map;
    Node *source; /* nothing else reads it */
    Node *constant;
    bool constant_is_first;
} ChannelMap;

bool match_channel_map(Node *node, ChannelMap *match);

/* What stands for the map, given a node that holds its results in the source's layout. */
Node *build_in_place_of(Graph *graph, const ChannelMap *match, Node *source);

/* If the map adds a constant to a dot that can start its sum there: that dot. Else NULL. */
Node *build_biased_dot(Graph *graph, const ChannelMap *match);

/* Dots that read one tensor become one, where that is faster. */
void merge_dots(Graph *graph);

#endif
