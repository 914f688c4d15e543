// Uses files in the ways that native caches do. It aborts if a wrapped function behaves differently.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <cassert>
#include <cerrno>
#include <cstdio>
#include <fstream>
#include <string>

int main(int count, char** arguments) {
  struct stat made;
  assert(!fstat(open("made", O_WRONLY | O_CREAT, 0600), &made) && (made.st_mode & 0777) == 0600);
  volatile int flags = O_RDONLY;  // Flags that the compiler does not know lead to the fortified function.
  for (int i = 0; i < 3; i++) assert(open("made", flags) >= 0);
  assert(open("missing", O_RDONLY) < 0 && errno == ENOENT);
  assert(!rename("made", "renamed"));
  assert(std::ofstream("stream") && std::ofstream("own/ignored") && std::ofstream("/dev/null"));
  assert(std::ifstream("/etc/passwd"));   // It is older than the job.
  assert(dlopen("libown.so", RTLD_NOW));  // Only this program's RUNPATH has it.
  assert(dlopen((std::string(arguments[1]) + "/libcrasher.so").c_str(), RTLD_NOW));
}
