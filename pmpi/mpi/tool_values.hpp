// The numbers of MPI_T variables, which come as bytes and a datatype.
#pragma once

#include <charconv>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include "pmpi/mpi/library.hpp"

namespace pmpi {

/// Has room for any number that a variable holds.
using ValueSlot = std::uint64_t;

/// Calls `use` with a zero of the C type. False if it is no type of number that is known here.
template <class Use>
bool with_number_type(MPI_Datatype type, Use use) {
    const auto is = [&](MPI_Datatype candidate, auto zero) { return type == candidate && (use(zero), true); };
    return is(MPI_INT, 0) || is(MPI_UNSIGNED, 0U) || is(MPI_LONG, 0L) || is(MPI_UNSIGNED_LONG, 0UL) ||
           is(MPI_LONG_LONG, 0LL) || is(MPI_UNSIGNED_LONG_LONG, 0ULL) || is(MPI_COUNT, MPI_Count{}) ||
           is(MPI_INT32_T, std::int32_t{}) || is(MPI_UINT32_T, std::uint32_t{}) || is(MPI_INT64_T, std::int64_t{}) ||
           is(MPI_UINT64_T, std::uint64_t{}) || is(MPI_DOUBLE, 0.0) || is(MPI_C_BOOL, std::uint8_t{});
}

/// Calls `use` with each of the `count` numbers that the library has packed into `slots`.
template <class Use>
bool each_number(MPI_Datatype type, const std::vector<ValueSlot>& slots, int count, Use use) {
    return with_number_type(type, [&](auto number) {
        for (int at = 0; at < count; ++at) {
            std::memcpy(&number, reinterpret_cast<const char*>(slots.data()) + at * sizeof number, sizeof number);
            use(number);
        }
    });
}

inline std::optional<ValueSlot> parse_number(MPI_Datatype type, std::string_view text) {
    if (type == MPI_C_BOOL && text != "0" && text != "1") return std::nullopt;
    std::optional<ValueSlot> slot;
    with_number_type(type, [&](auto number) {
        const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
        if (error == std::errc() && end == text.data() + text.size())
            std::memcpy(&slot.emplace(), &number, sizeof number);
    });
    return slot;
}

}  // namespace pmpi
