#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "machine/os.h"

namespace sim::os {

std::size_t page_bytes() {
  return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
}

char* reserve_pages(std::size_t bytes) {
  void* pages = ::mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  ::madvise(pages, bytes, MADV_HUGEPAGE);
  return static_cast<char*>(pages);
}

void set_accessible(char* pages, std::size_t bytes, bool accessible) {
  ::mprotect(pages, bytes, accessible ? PROT_READ | PROT_WRITE : PROT_NONE);
}

void release_pages(char* pages, std::size_t bytes) {
  ::munmap(pages, bytes);
}

bool map_file(const std::string& path, char* pages, std::size_t bytes) {
  const int file = ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0) return false;
  const bool is_mapped = ::ftruncate(file, static_cast<off_t>(bytes)) == 0 &&
                         ::mmap(pages, bytes, PROT_NONE, MAP_SHARED | MAP_FIXED, file, 0) == pages;
  ::close(file);
  return is_mapped;
}

bool create_file(const std::string& path) {
  const int file = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file >= 0) ::close(file);
  return file >= 0;
}

int process_id() {
  return ::getpid();
}

void get_killed() {
  std::raise(SIGKILL);
}

// A tracer that never collects this process keeps its parent from seeing it end.
void become_unkillable(const std::function<void()>& on_success,
                       const std::function<bool()>& is_wanted) {
  const pid_t stuck = ::getpid();
  ::prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  if (::fork() != 0) return;
  ::setsid();
  if (::ptrace(PTRACE_SEIZE, stuck, nullptr, nullptr) == 0) on_success();
  while (is_wanted()) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  ::_exit(0);
}

}  // namespace sim::os
