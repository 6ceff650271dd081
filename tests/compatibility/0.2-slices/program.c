#include "m.h"

#include <assert.h>
#include <stddef.h>

static m_context context;
static int32_t x[40 * 100], y[40 * 100];

int main(void)
{
    bool (*const resume)(m_context *) = m_resume;
    bool (*const start_add)(m_context *, m_add_sizes *, const int32_t *, int32_t *) = m_add_start;
    void (*const start_read)(m_context *, int32_t *) = m_read_start;
    for (int i = 0; i < 40 * 100; i++)
        x[i] = i;
    m_reset(&context);
    assert(resume(&context));

    m_add_sizes sizes = {.rows = 41};
    assert(!start_add(&context, &sizes, x, y));
    sizes.rows = 30;
    assert(start_add(&context, &sizes, x, y));
    int slices = 1;
    while (!resume(&context))
        slices++;
    assert(slices > 3 && y[2999] == 5998 && y[3000] == 0);

    int32_t total = 0;
    assert(m_add_run(&context, &sizes, x, y));
    start_read(&context, &total);
#ifdef M_THREADS
    while (!m_resume_on(NULL, &context))
#else
    while (!resume(&context))
#endif
        continue;
    assert(total == 2999 * 3000);
}
