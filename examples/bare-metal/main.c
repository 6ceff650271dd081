/* Checks the model on this board, and then classifies an image. It needs no floating point. */
#include "board.h"
#include "fashion.h"

static const char *const classes[FASHION_OUTPUT_0_COUNT] = {"top",    "trouser", "pullover", "dress", "coat",
                                                            "sandal", "shirt",   "sneaker",  "bag",   "boot"};

static const uint8_t image[FASHION_INPUT_0_COUNT] = {
#include "image.inc"
};

FASHION_CONTEXT_PLACEMENT static fashion_context context;

int main(void)
{
    int8_t scores[FASHION_OUTPUT_0_COUNT];
    fashion_verdict verdict = fashion_self_test(&context, scores);
    if (!verdict.passed) {
        print("self-test FAILED in case ");
        print_number(verdict.test_case);
        print(", at element ");
        print_number(verdict.element);
        print("\n");
        return 1;
    }
    print("self-test passed\n");

    fashion_run(&context, image, scores);
    int best = 0;
    for (int i = 1; i < FASHION_OUTPUT_0_COUNT; i++)
        best = scores[i] > scores[best] ? i : best;
    print("the image shows a ");
    print(classes[best]);
    print("\n");
    return 0;
}
