/* Two models in one program: one blurs a picture of a disc, and the other finds its outline. */
#include "blur.h"
#include "edges.h"

#include <stdio.h>

enum { HEIGHT = 12, WIDTH = 24 };

static blur_context blur;
static edges_context edges;

int main(void)
{
    static float image[HEIGHT * WIDTH], blurred[HEIGHT * WIDTH], strength[HEIGHT * WIDTH];
    for (int i = 0; i < HEIGHT * WIDTH; i++) {
        int x = i % WIDTH - WIDTH / 2;
        int y = i / WIDTH - HEIGHT / 2;
        image[i] = x * x + 4 * y * y < 70;
    }

    blur_reset(&blur);
    edges_reset(&edges);
    blur_run(&blur, image, blurred);
    edges_run(&edges, blurred, strength);

    for (int i = 0; i < HEIGHT * WIDTH; i++)
        printf("%c%s", strength[i] > 2.1F ? '#' : '.', i % WIDTH == WIDTH - 1 ? "\n" : "");
    return 0;
}
