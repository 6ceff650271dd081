/* How often a model's first output names the right class. */
#ifndef TENON_REPORT_TOP_1_H
#define TENON_REPORT_TOP_1_H

#include "host/samples.h"

/* Class numbers or one-hot rows. */
typedef struct Labels {
    OpenTensor file;
    int64_t sample_count, class_count;
} Labels;

/* Refuses labels that do not suit the model's first output. */
Labels open_labels(const Graph *model, const char *path, int64_t sample_count);
int64_t read_label(Job *scratch, Labels labels, int64_t sample);

typedef enum Answer {
    CLASS_NUMBER,
    SCORE_PER_CLASS,
    PROBABILITY, /* of class 1; it turns into LOGIT once a value shows that it is one */
    LOGIT,
    ANSWER_COUNT,
} Answer;

typedef struct Top1 {
    Answer answer;
    int64_t correct[ANSWER_COUNT]; /* if the output is taken for that */
} Top1;

Top1 *start_top_1(const Graph *model);

/* The output holds real numbers wherever its codes have a meaning. */
void add_answer(Top1 *top_1, const Tensor *output, int64_t label);

#endif
