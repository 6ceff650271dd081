/* What main.c needs of a board. */
#ifndef BOARD_H
#define BOARD_H

void print(const char *text);
void print_number(unsigned long number);

#endif
