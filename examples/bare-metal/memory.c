/* A C compiler may call these even in freestanding code. A C library has faster ones. */
#include <stddef.h>
#include <stdint.h>

void *memset(void *to, int value, size_t size)
{
    unsigned char *bytes = to;
    for (size_t i = 0; i < size; i++)
        bytes[i] = (unsigned char)value;
    return to;
}

void *memmove(void *to, const void *from, size_t size)
{
    for (size_t done = 0; done < size; done++) {
        size_t i = (uintptr_t)to < (uintptr_t)from ? done : size - 1 - done;
        ((unsigned char *)to)[i] = ((const unsigned char *)from)[i];
    }
    return to;
}

void *memcpy(void *to, const void *from, size_t size)
{
    return memmove(to, from, size);
}
