/* Classifies images with the generated code, and times it. Each argument is a .npy file of 28 x 28 bytes. */
#include "fashion.h"

#include <stdint.h>
#include <stdio.h>
#include <time.h>

enum { SIDE = 28, CLASS_COUNT = 10, MAX_IMAGES = 3, TIMED_RUNS = 2000 };

static const char *const classes[CLASS_COUNT] = {"top",    "trouser", "pullover", "dress", "coat",
                                                 "sandal", "shirt",   "sneaker",  "bag",   "boot"};

static fashion_context context;

/* The pixels are the end of the file. */
static int read_image(const char *path, uint8_t *pixels)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return 0;
    int is_read = !fseek(file, -(long)SIDE * SIDE, SEEK_END) && fread(pixels, SIDE, SIDE, file) == SIDE;
    fclose(file);
    return is_read;
}

/* Characters are twice as tall as wide, so a line shows two rows. */
static void draw_line(const uint8_t *row)
{
    static const char shades[] = " .:-=+*#%@";
    for (int x = 0; x < SIDE; x++)
        putchar(shades[(row[x] + row[SIDE + x]) * 10 / 511]);
}

static void print_prediction(const uint8_t *pixels)
{
    float scores[CLASS_COUNT];
    fashion_run(&context, pixels, scores);
    int best = 0;
    for (int i = 1; i < CLASS_COUNT; i++)
        best = scores[i] > scores[best] ? i : best;
    printf("%14s %3.0f %%%8s", classes[best], 100 * scores[best], "");
}

static double microseconds_per_image(const uint8_t *pixels)
{
    float scores[CLASS_COUNT];
    clock_t start = clock();
    for (int i = 0; i < TIMED_RUNS; i++)
        fashion_run(&context, pixels, scores);
    return 1e6 * (double)(clock() - start) / CLOCKS_PER_SEC / TIMED_RUNS;
}

int main(int argc, char **argv)
{
    static uint8_t images[MAX_IMAGES][SIDE * SIDE];
    int count = argc - 1;
    if (count < 1 || count > MAX_IMAGES) {
        fprintf(stderr, "usage: %s IMAGE.npy...   (at most %d)\n", argv[0], MAX_IMAGES);
        return 2;
    }
    for (int i = 0; i < count; i++) {
        if (!read_image(argv[i + 1], images[i])) {
            fprintf(stderr, "%s: cannot read an image\n", argv[i + 1]);
            return 1;
        }
    }

    fashion_reset(&context);
    for (int y = 0; y < SIDE; y += 2, putchar('\n'))
        for (int i = 0; i < count; i++)
            draw_line(&images[i][y * SIDE]);
    for (int i = 0; i < count; i++)
        print_prediction(images[i]);
    printf("\n\n%.1f us per image, in %zu bytes of RAM\n", microseconds_per_image(images[0]), sizeof context);
    return 0;
}
