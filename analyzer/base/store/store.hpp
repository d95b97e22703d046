// The memory and the spill file that all columns of this process share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace analyzer::store {

inline constexpr std::size_t block_size = std::size_t{64} << 10;

/// Columns keep at most `resident_bytes` in memory from now on. The rest goes to a file in `spill_directory`
/// that has no name, and so vanishes however the process ends.
void configure(std::uint64_t resident_bytes, const std::string& spill_directory);

/// Makes room for data that is not in columns: they leave `bytes` of their limit unused, but at most three quarters.
void set_aside(std::uint64_t bytes);

/// The memory of the machine, or of this process's control group if that is less.
std::uint64_t available_memory();

/// How much has been written to the spill file.
std::uint64_t spilled_bytes();

// The rest serves RawColumn. Failures throw, with a message for the user.

/// A block to work in, which is granted even past the limit.
std::byte* take_block();
/// Null once the limit is reached.
std::byte* try_take_block();
void return_block(std::byte* block);

/// Accounts for memory smaller than a block; false once the limit is reached.
bool try_charge(std::size_t size);
void refund(std::size_t size);

/// Writes at most a block to the spill file, and returns its offset there.
std::uint64_t spill(const std::byte* data, std::size_t size);
void release_spilled(std::uint64_t offset, std::size_t size);
void read_spilled(std::uint64_t offset, std::byte* data, std::size_t size);
void overwrite_spilled(std::uint64_t offset, const std::byte* data, std::size_t size);

}  // namespace analyzer::store
