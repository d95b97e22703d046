// What the records of one perf event mean.
#pragma once

#include <cstdint>
#include <string_view>

#include "kernelbridge/perf.hpp"

namespace kernelbridge {

/// The numbers travel between the recorder and mpirecordd: add to the end only.
enum class Role : std::uint8_t {
    // Samples with a code address
    sample,
    fault_begin,
    minor_fault_end,
    major_fault_end,
    // Samples of tracepoints
    syscall_enter,  // fields: the number, the array of arguments
    syscall_exit,   // fields: the number, the result
    irq_enter,      // field: the handler's name; without one, the source has the name
    irq_exit,
    softirq_enter,  // field: the vector
    softirq_exit,
    tracepoint,
};

/// A field of a tracepoint's data, placed where the running kernel's format description says.
struct Field {
    std::uint16_t offset = 0;
    std::uint16_t size = 0;        // 0 if the tracepoint has no such field
    std::uint16_t is_dynamic = 0;  // it holds the offset and length of the value

    /// Sign-extended from 32 bits; zero if absent.
    std::int64_t number(Bytes data) const {
        switch (size) {
        case 1: return load<std::uint8_t>(data, offset);
        case 2: return load<std::uint16_t>(data, offset);
        case 4: return load<std::int32_t>(data, offset);
        case 8: return load<std::int64_t>(data, offset);
        default: return 0;
        }
    }

    Bytes bytes(Bytes data) const {
        const auto place = load<std::uint32_t>(data, offset);
        const std::size_t start = is_dynamic != 0 ? place & 0xffffU : offset;
        const std::size_t length = is_dynamic != 0 ? place >> 16U : size;
        return start + length <= data.size() ? data.subspan(start, length) : Bytes();
    }

    std::string_view text(Bytes data) const {
        const Bytes value = bytes(data);
        const std::string_view all(reinterpret_cast<const char*>(value.data()), value.size());
        return all.substr(0, all.find('\0'));
    }
};

/// The text in an array that need not hold a terminator.
template <std::size_t size>
std::string_view text_of(const char (&array)[size]) {
    return {array, strnlen(array, size)};
}

template <std::size_t size>
void set_text(char (&array)[size], std::string_view text) {
    std::memset(array, 0, size);
    text.copy(array, size);
}

struct Source {
    Role role = Role::sample;
    std::uint8_t reserved = 0;
    Field first = {};
    Field second = {};
    char name[130] = {};
};
static_assert(sizeof(Source) == 144);

}  // namespace kernelbridge
