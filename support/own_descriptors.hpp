// Keeps the recorder's descriptors apart from those of a program that chooses numbers itself, as shells do, or that
// closes all. Nothing here has any effect before `keep_descriptors_aside`.
#pragma once

#include "support/file.hpp"

namespace support {

/// From now on `open_aside` moves descriptors to the last quarter of the first 1024, or of the limit if that is lower.
/// Call it while the process has one thread, since the kernel is slow to enlarge a table that threads share.
void keep_descriptors_aside();

/// A new descriptor has a low number for an instant, in which the program must not close or replace it. So each side
/// holds a turn for its system call. One that has waited some milliseconds goes ahead. Safe in a signal handler.
class DescriptorTurn {
public:
    enum Side { recorder, program };
    explicit DescriptorTurn(Side side);
    DescriptorTurn(const DescriptorTurn&) = delete;
    DescriptorTurn& operator=(const DescriptorTurn&) = delete;
    ~DescriptorTurn();

private:
    Side side_;
    bool taken_;
};

/// Returns the new number, or `fd` if it stays.
int move_aside(int fd);

/// `open` returns a descriptor that is closed on exec, or -1. It leaves errno as `open` set it.
template <class Open>
Descriptor open_aside(Open open) {
    const DescriptorTurn turn(DescriptorTurn::recorder);
    return Descriptor(move_aside(open()));
}

/// Whether it was moved aside and is still open.
bool is_own_descriptor(int fd);
/// The first of those from `fd` on, or -1.
int next_own_descriptor(unsigned fd);
/// For a Descriptor that is about to close.
void forget_own_descriptor(int fd);
/// For a forked child, in which their owners are never destroyed.
void close_inherited_descriptors();

}  // namespace support
