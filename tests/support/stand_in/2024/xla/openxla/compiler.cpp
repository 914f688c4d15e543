// Stands for the hours of compiling that the disk cache is there to save.
static_assert(__GNUC__ == 11, "Bazel has to take the same compiler as pytorch's build.");
