#pragma once

#include <string>
#include <vector>

namespace support {

/// Starts a program that is not this process's child, so that the application gets no SIGCHLD and its wait() sees
/// nothing new. It finds `descriptor` under `number`, and of our environment only LD_LIBRARY_PATH. Returns an errno.
int spawn_orphan(std::vector<std::string> arguments, int descriptor, int number);

}  // namespace support
