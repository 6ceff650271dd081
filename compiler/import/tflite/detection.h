/* The one custom operator that needs no function of the user's. */
#ifndef TENON_IMPORT_TFLITE_DETECTION_H
#define TENON_IMPORT_TFLITE_DETECTION_H

#include "import/tflite/operation.h"

#define DETECTION_OPERATOR "TFLite_Detection_PostProcess"

void lower_detection(Operation *op);

#endif
