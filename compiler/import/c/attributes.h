/* Firmware places its arrays with attributes, which are often macros from headers that we do not have. */
#ifndef TENON_IMPORT_C_ATTRIBUTES_H
#define TENON_IMPORT_C_ATTRIBUTES_H

#include "support/files.h"

/* A copy of a C or C++ source, with spaces in place of the attributes that its arrays have. Those words go
 * from other declarations too, but never from a variable's value. */
Bytes without_attributes(Job *job, Bytes source);

#endif
