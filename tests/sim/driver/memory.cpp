#include "driver/memory.h"

#include <cuda.h>

#include <string_view>

#include "machine/faults.h"
#include "machine/os.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes)
#endif

namespace sim {
namespace {

constexpr std::size_t kAlignment = 256;
const std::size_t kPage = os::page_bytes();

std::size_t rounded_up(std::size_t bytes, std::size_t step) {
  return (bytes + step - 1) / step * step;
}

}  // namespace

Memory::~Memory() {
  for (const auto& [start, allocation] : allocations_) {
    if (allocation.kind == Kind::mapped) continue;
    ASAN_UNPOISON_MEMORY_REGION(allocation.pages, allocation.page_bytes);
    os::release_pages(allocation.pages, allocation.page_bytes + kPage);
  }
}

void* Memory::allocate(Kind kind, std::size_t bytes) {
  if (bytes == 0) throw Error{CUDA_ERROR_INVALID_VALUE};
  if (kind != Kind::pinned && bytes > std::min(free_bytes(), gpu_.largest_allocation))
    throw Error{CUDA_ERROR_OUT_OF_MEMORY};
  const std::size_t page_bytes = rounded_up(bytes, kPage);
  char* pages = os::reserve_pages(page_bytes + kPage);
  if (pages == nullptr) throw Error{CUDA_ERROR_OUT_OF_MEMORY};
  if (kind != Kind::device) os::set_accessible(pages, page_bytes, true);
  char* start = pages + page_bytes - rounded_up(bytes, kAlignment);
  ASAN_POISON_MEMORY_REGION(pages, page_bytes);
  ASAN_UNPOISON_MEMORY_REGION(start, bytes);
  allocations_[start] = {kind, bytes, pages, page_bytes};
  return start;
}

void Memory::release(const void* pointer, bool pinned) {
  const auto found = allocations_.find(static_cast<const char*>(pointer));
  if (found == allocations_.end() || found->second.kind == Kind::mapped ||
      (found->second.kind == Kind::pinned) != pinned) {
    throw Error{CUDA_ERROR_INVALID_VALUE};
  }
  ASAN_UNPOISON_MEMORY_REGION(found->second.pages, found->second.page_bytes);
  os::release_pages(found->second.pages, found->second.page_bytes + kPage);
  allocations_.erase(found);
}

void Memory::attach(char* pages, std::size_t bytes) {
  allocations_[pages] = {Kind::mapped, bytes, pages, bytes};
}

void Memory::detach(const char* pages) {
  allocations_.erase(pages);
}

std::size_t Memory::size_of(const char* start) const {
  const auto found = allocations_.find(start);
  return found != allocations_.end() && found->second.kind == Kind::device ? found->second.bytes
                                                                           : 0;
}

std::size_t Memory::free_bytes() const {
  std::size_t bytes = gpu_.memory_bytes - (gpu_.pages_memory ? 0 : gpu_.used_bytes);
  for (const auto& [start, allocation] : allocations_) {
    if (allocation.kind != Kind::pinned) bytes -= std::min(bytes, allocation.bytes);
  }
  return bytes;
}

const Memory::Allocation* Memory::holding(const void* pointer, std::size_t bytes) const {
  const auto* first = static_cast<const char*>(pointer);
  auto found = allocations_.upper_bound(first);
  if (found == allocations_.begin()) return nullptr;
  --found;
  return first + bytes <= found->first + found->second.bytes ? &found->second : nullptr;
}

std::span<char> Memory::largest_allocation() const {
  std::span<char> largest;
  for (const auto& [start, allocation] : allocations_) {
    if (allocation.kind == Kind::device && allocation.bytes > largest.size())
      largest = {const_cast<char*>(start), allocation.bytes};
  }
  return largest;
}

bool Memory::is_pinned(const void* pointer, std::size_t bytes) const {
  const Allocation* allocation = holding(pointer, bytes);
  return allocation != nullptr && allocation->kind == Kind::pinned;
}

void Memory::require_device(const void* pointer, std::size_t bytes) const {
  const auto* first = static_cast<const char*>(pointer);
  for (const Allocation* mapping = holding(first, 1);
       mapping != nullptr && mapping->kind == Kind::mapped && holding(first, bytes) == nullptr;
       mapping = holding(first, 1)) {
    const char* end = mapping->pages + mapping->bytes;
    bytes -= static_cast<std::size_t>(end - first);
    first = end;
  }
  if (holding(first, bytes) == nullptr || is_pinned(first, bytes))
    throw Error{CUDA_ERROR_INVALID_VALUE};
}

void Memory::require_host(const void* pointer, std::size_t bytes) const {
  if (holding(pointer, 1) != nullptr && !is_pinned(pointer, bytes))
    throw Error{CUDA_ERROR_INVALID_VALUE};
}

void Memory::set_open(bool open) {
  for (const auto& [start, allocation] : allocations_) {
    if (allocation.kind != Kind::device && allocation.kind != Kind::mapped) continue;
    os::set_accessible(allocation.pages, allocation.page_bytes, open);
  }
}

std::uint64_t Memory::fingerprint() const {
  std::uint64_t hash = 0;
  for (const auto& [start, allocation] : allocations_) {
    if (allocation.kind == Kind::pinned) continue;
    hash = hash * 31 + std::hash<std::string_view>()({start, allocation.bytes});
  }
  return hash;
}

}  // namespace sim
