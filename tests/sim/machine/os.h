// What the simulator needs from the operating system.
#pragma once

#include <cstddef>
#include <functional>
#include <string>

namespace sim::os {

std::size_t page_bytes();
/// Pages that fault until they are made accessible, and take no memory until they are touched. Null
/// if there is no room.
char* reserve_pages(std::size_t bytes);
void set_accessible(char* pages, std::size_t bytes, bool accessible);
void release_pages(char* pages, std::size_t bytes);

/// Puts a file, which is made or grown to that size, in the place of reserved pages. They fault
/// until they are made accessible. False if that cannot be done.
bool map_file(const std::string& path, char* pages, std::size_t bytes);

/// False if it was already there.
bool create_file(const std::string& path);

int process_id();
/// As the kernel ends a process when the host runs out of memory.
void get_killed();
/// The nearest to a process stuck in the driver that needs no kernel module: its parent will not
/// see it end. Another process calls `on_success`, and lasts as long as `is_wanted` holds.
void become_unkillable(const std::function<void()>& on_success,
                       const std::function<bool()>& is_wanted);

}  // namespace sim::os
