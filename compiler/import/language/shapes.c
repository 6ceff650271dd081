/* Operators that only move elements. */
#include "import/language/operators.h"

Value subscript_tensor(Translator *translator, const Value *tensor, SyntaxList subscripts)
{
    (void)subscripts;
    fail_expecting(translator, tensor, "a list");
}

const Operator shape_operators[] = {{0}};
