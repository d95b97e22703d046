// Walking a thread's Python frames, and telling one place in the code from another without naming either.
#pragma once

#include <algorithm>

#include "pmpi/python/runtime.hpp"

namespace pmpi::python {

/// Twice Python's default limit of recursion.
inline constexpr int most_frames = 2000;

/// An instruction of a code object.
struct Position {
    Address code;
    std::int64_t offset;  // in bytes; negative before the first
};

enum class Walk : std::uint8_t {
    whole,
    too_deep,
    torn,  // the thread was changing its frames
};

/// From the innermost frame outwards, calls `at(Position)` for each frame that Python would show, and `entered(anchor)`
/// after the last of each run of the evaluation loop. The anchor is an address in that run's part of the native stack,
/// or 0 if this version has none.
template <class Memory, class At, class Entered>
[[gnu::always_inline]] inline Walk walk_frames(const Runtime& runtime, Memory& memory, Address state, At at,
                                               Entered entered) {
    constexpr std::uint8_t owned_by_generator = 1, owned_by_native_code = 3;
    constexpr std::int64_t instruction_size = 2;
    constexpr Address tag = 1;  // of a reference, from 3.14 on
    const Layout& layout = runtime.layout;
    Address cframe = layout.minor == 11 ? load(memory, state + layout.threads.frame) : 0;
    Address frame = innermost_frame(layout, memory, state);
    for (int depth = 0; frame != 0; frame = load(memory, frame + layout.frame.previous)) {
        if (++depth > most_frames) return Walk::too_deep;
        const auto entry = layout.has_inline_calls() ? load<std::uint8_t>(memory, frame + layout.frame.entry) : 1;
        if (layout.has_entry_frames() && entry >= owned_by_native_code) {
            entered(frame);
            continue;
        }
        const Address code = load(memory, frame + layout.frame.code) & ~tag;
        if (code == 0 || load(memory, code + object::type) != runtime.code_type) return Walk::torn;

        if (layout.has_inline_calls()) {
            const auto offset =
                static_cast<std::int64_t>(load(memory, frame + layout.frame.instruction) - code - layout.code.size);
            // The interpreter makes frames of its own that never get that far.
            const bool has_begun =
                offset >= load<std::int32_t>(memory, code + layout.code.first_traceable) * instruction_size;
            if (has_begun || !layout.has_entry_frames() || entry == owned_by_generator) at(Position{code, offset});
        } else {
            const std::int64_t index = load<std::int32_t>(memory, frame + layout.frame.instruction);
            at(Position{code, layout.minor == 9 ? index : index * instruction_size});
        }
        if (!layout.has_entry_frames() && entry != 0) {
            entered(cframe);
            if (cframe != 0) cframe = load(memory, cframe + layout.cframe.previous);
        }
    }
    return Walk::whole;
}

/// Where a str object has its characters.
struct Characters {
    Address address;
    std::size_t count;
    std::size_t width;  // 1, 2 or 4, if it is a str
};

template <class Memory>
[[gnu::always_inline]] inline Characters characters_of(const Layout& layout, Memory& memory, Address text) {
    constexpr unsigned compact = 1U << 5U, ascii = 1U << 6U;
    const unsigned state = load<std::uint8_t>(memory, text + object::text_state);
    const Address address = (state & compact) == 0
                                ? load(memory, text + layout.text.compact)
                                : text + ((state & ascii) != 0 ? layout.text.ascii : layout.text.compact);
    return {address, load(memory, text + object::length), state >> 2U & 7U};
}

[[gnu::always_inline]] inline std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
    const auto product = static_cast<__uint128_t>(hash ^ value) * 0x9e3779b97f4a7c15U;
    return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
}

/// Hashes the size and the last bytes of an object's contents. They follow a header, so a whole word can always be
/// read that ends within them.
template <class Memory>
[[gnu::always_inline]] inline std::uint64_t hash_of_end(Memory& memory, Address begin, std::size_t size) {
    constexpr std::size_t word = 8, most = 64;
    std::uint64_t hash = size;
    std::size_t left = size;
    for (; left >= word && size - left < most; left -= word) hash = mix(hash, load(memory, begin + left - word));
    if (left > 0 && left < word) hash = mix(hash, load(memory, begin + left - word) >> (word - left) * 8);
    return hash;
}

/// Equal for the same instruction of the same code. Python gives a freed code object's address, and those of its
/// strings, to the next that it compiles, so their contents count too.
template <class Memory>
[[gnu::always_inline]] inline std::uint64_t fingerprint_of(const Layout& layout, Memory& memory, Position position) {
    std::uint64_t hash =
        mix(mix(position.code, load<std::uint32_t>(memory, position.code + layout.code.first_line)), position.offset);
    for (const Offset member : {layout.code.name, layout.code.file}) {
        const Characters text = characters_of(layout, memory, load(memory, position.code + member));
        hash = mix(hash, hash_of_end(memory, text.address, text.count * text.width));
    }
    const Address lines = load(memory, position.code + layout.code.lines);
    return mix(hash, hash_of_end(memory, lines + object::bytes, load(memory, lines + object::length)));
}

}  // namespace pmpi::python
