#include <windows.h>

#include <boost/context/fiber.hpp>
#include <filesystem>

#include "machine/os.h"

namespace sim::os {

std::size_t page_bytes() {
  SYSTEM_INFO system;
  ::GetSystemInfo(&system);
  return system.dwPageSize;
}

char* reserve_pages(std::size_t bytes) {
  return static_cast<char*>(::VirtualAlloc(nullptr, bytes, MEM_RESERVE, PAGE_NOACCESS));
}

// Committing pages again keeps what they hold.
void set_accessible(char* pages, std::size_t bytes, bool accessible) {
  ::VirtualAlloc(pages, bytes, MEM_COMMIT, accessible ? PAGE_READWRITE : PAGE_NOACCESS);
}

void release_pages(char* pages, std::size_t /*bytes*/) {
  ::VirtualFree(pages, 0, MEM_RELEASE);
}

// A view cannot take the place of part of a reservation, so the simulated driver refuses to map.
bool map_file(const std::string& /*path*/, char* /*pages*/, std::size_t /*bytes*/) {
  return false;
}

bool create_file(const std::string& path) {
  HANDLE file = ::CreateFileW(std::filesystem::path(path).c_str(), GENERIC_WRITE, FILE_SHARE_DELETE,
                              nullptr, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, nullptr);
  return file != INVALID_HANDLE_VALUE && ::CloseHandle(file);
}

int process_id() {
  return static_cast<int>(::GetCurrentProcessId());
}

void get_killed() {
  ::TerminateProcess(::GetCurrentProcess(), 1);  // as Task Manager does
}

// Only a driver can do that to a process on Windows.
void become_unkillable(const std::function<void()>& /*on_success*/,
                       const std::function<bool()>& /*is_wanted*/) {}

}  // namespace sim::os

// On Windows' own fibers, this is all of Boost.Context that is not in its headers.
boost::context::detail::fiber_activation_record*&
boost::context::detail::fiber_activation_record::current() noexcept {
  // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): without it nothing could run
  static auto* record = new fiber_activation_record;  // kernels run on one thread
  return record;
}
