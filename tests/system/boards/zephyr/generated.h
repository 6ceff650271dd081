#define __ZEPHYR__ 1
