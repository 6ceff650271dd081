/* From samples to features, in floats. Time stays an axis of its own throughout, and may be open. */
#ifndef TENON_OPS_AUDIO_H
#define TENON_OPS_AUDIO_H

#include "ir/build.h"

/* A view that puts [frames, size] in the place of `axis`. Samples after the last whole frame are dropped. */
Node *op_frames(Graph *graph, Node *x, int axis, int64_t size, int64_t stride);

/* terms[0] - terms[1] * cos(angle) + terms[2] * cos(2 * angle), with a whole turn in `period` samples. */
Node *op_cosine_window(Graph *graph, Element element, int64_t size, int64_t period, const double terms[3]);

extern const double hann_terms[3];

typedef struct Spectrogram {
    Node *window; /* a vector as long as a frame */
    int64_t stride;
    int64_t fft_size; /* frames are padded to it; 0 for the next power of two */
    double power;     /* of the magnitude */
} Spectrogram;

/* From [n..., samples] to [n..., frames, fft_size / 2 + 1]. */
Node *op_spectrogram(Graph *graph, Node *x, Spectrogram spectrogram);

typedef enum MelStyle {
    MEL_TENSORFLOW, /* HTK's scale, and sides that are straight in mels */
    MEL_TORCHAUDIO, /* HTK's scale, and sides that are straight in hertz */
    MEL_LIBROSA,    /* Slaney's scale, sides that are straight in hertz, and equal areas */
} MelStyle;

typedef struct MelBank {
    MelStyle style;
    int64_t bands;
    double hertz_per_bin, low, high;
    int64_t first_bin; /* those below it get no weight */
} MelBank;

/* From [n..., bins] to [n..., bands], by triangles. */
Node *op_mel_bank(Graph *graph, Node *x, MelBank bank);

/* The first `count` terms of the DCT-II of log(max(x, least)), times sqrt(2 / bands). */
Node *op_cepstrum(Graph *graph, Node *x, int64_t count, double least, bool orthonormal);

#endif
