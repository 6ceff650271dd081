/* The typing rules of the primitives, shared by the builder and the verifier. */
#ifndef TENON_IR_INFER_H
#define TENON_IR_INFER_H

#include "ir/graph.h"

/* The type that the node's operands and attributes give it. Refuses a mismatch. */
Type infer_type(Job *job, const Node *node);

/* Of a loop, a branch or a call. */
int node_result_count(const Node *node);

#endif
