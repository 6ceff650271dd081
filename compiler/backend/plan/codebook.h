/* How a tensor of weights is compressed. Passes rearrange weights, and kernels read them in orders of their
 * own, so a file's codes are of no use here: they are found anew, by the scheme that the model asks for. */
#ifndef TENON_BACKEND_PLAN_CODEBOOK_H
#define TENON_BACKEND_PLAN_CODEBOOK_H

#include "ir/graph.h"

enum { LONGEST_CODE = 24 }; /* the runtime sees that many bits at once */

typedef struct CodeWord {
    uint64_t bits;
    int length;
} CodeWord;

/* A value is the low bytes of a weight's bits. */
typedef struct Codebook {
    Compression scheme;
    int value_size;
    bool is_signed;
    int64_t channels, depth;
    int64_t code_bits;     /* of all the weights */
    int shortest, longest; /* code; pruning leaves them 0 */

    /* The tables, each in rising order and then padded with its last; or a Huffman code's values, in the
     * order of their codes. */
    uint32_t *values;
    int64_t table_channels, table_length; /* so many channels share a table of so many values */

    uint32_t filler; /* of pruning */

    /* Of a Huffman code: its values in rising order, with their codes; and how many codes have each length.
     */
    uint32_t *symbols;
    CodeWord *words;
    int64_t counts[LONGEST_CODE + 1];
} Codebook;

/* Some weights of a tensor, as channels of equally many. */
typedef struct Channels {
    const Tensor *values;
    Shape shape;
    View view;
    int64_t count;
} Channels;

/* NULL if the scheme cannot hold the weights. */
const Codebook *find_codebook(Job *job, Compression scheme, Channels weights);

uint32_t codebook_value(const Codebook *codebook, const Tensor *values, int64_t index);
CodeWord codebook_word(const Codebook *codebook, int64_t channel, uint32_t value);

/* Where the parts of a compressed constant begin, as runtime/tenon_unpack.h lists them. */
typedef struct CompressedParts {
    int64_t spans, limits, values, codes, end;
} CompressedParts;

CompressedParts compressed_parts(const Codebook *codebook, int64_t portions, int64_t spans);

#endif
