#pragma once

#include <cstdint>
#include <map>
#include <span>

#include "machine/scenario.h"

namespace sim {

/// `mapped` is device memory whose pages belong to a mapping.
enum class Kind { device, pinned, managed, mapped };

/// One context's allocations. Each ends at a page that faults, and host code cannot reach device
/// memory.
class Memory {
 public:
  explicit Memory(const Gpu& gpu) : gpu_(gpu) {}
  Memory(const Memory&) = delete;
  ~Memory();

  void* allocate(Kind kind, std::size_t bytes);
  void release(const void* pointer, bool pinned);
  /// Lets the GPU reach pages that a mapping owns, until they are detached.
  void attach(char* pages, std::size_t bytes);
  void detach(const char* pages);
  std::size_t free_bytes() const;
  /// Of the allocation of device memory that starts there, or 0.
  std::size_t size_of(const char* start) const;

  bool holds(const void* pointer) const { return holding(pointer, 1) != nullptr; }
  std::span<char> largest_allocation() const;
  bool is_pinned(const void* pointer, std::size_t bytes) const;
  /// Throws Error unless the range lies in one allocation that the GPU owns, or in adjacent
  /// mappings.
  void require_device(const void* pointer, std::size_t bytes) const;
  /// Throws Error if the range is device memory, or runs past the end of pinned memory.
  void require_host(const void* pointer, std::size_t bytes) const;

  /// Changes when any byte of device memory does. It must be open.
  std::uint64_t fingerprint() const;

 private:
  friend class OpenMemory;
  void set_open(bool open);

  struct Allocation {
    Kind kind;
    std::size_t bytes;
    char* pages;
    std::size_t page_bytes;  // without the guard
  };
  const Allocation* holding(const void* pointer, std::size_t bytes) const;

  const Gpu& gpu_;
  std::map<const char*, Allocation> allocations_;
  int openers_ = 0;
};

/// Opens device memory for a GPU's work.
class OpenMemory {
 public:
  explicit OpenMemory(Memory& memory) : memory_(memory) {
    if (memory_.openers_++ == 0) memory_.set_open(true);
  }
  OpenMemory(const OpenMemory&) = delete;
  ~OpenMemory() {
    if (--memory_.openers_ == 0) memory_.set_open(false);
  }

 private:
  Memory& memory_;
};

}  // namespace sim
