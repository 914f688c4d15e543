extern "C" int *c10_storage();
