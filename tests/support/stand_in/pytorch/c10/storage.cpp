#include "c10/storage.h"
#include "fmt.h"

static int storage = FMT_VERSION;

int *c10_storage() { return &storage; }
