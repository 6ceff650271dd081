#include "total.h"

int main(void)
{
    return total_x86_level() != 1;
}
