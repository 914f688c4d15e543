#include <numpy/ndarraytypes.h>

// NumPy 2 has no such member.
int ItemSize(PyArray_Descr *type) { return type->elsize; }
