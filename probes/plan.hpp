// Where the traps of a probe go.
//
// The kernel's return probes replace the return address, which ends a program whose exception passes through, and
// hides the caller from an unwinder. So a timed probe has a plain trap at each way out of the function instead.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace probes {

/// A place in one of the files that the helper was given.
struct Place {
    std::uint32_t file = 0;
    std::uint64_t offset = 0;

    bool operator==(const Place&) const = default;
};

/// One trapped instruction. It may have several roles, as in a function that is only a `ret`.
struct Site {
    enum Role : std::uint32_t {
        entry = 1,    // runs once in each call, before anything that can take long
        exit = 2,     // returns
        tail = 4,     // jumps to another function, which will return in this one's place
        repeat = 8,   // jumps back to the entry, which is then no new call
        landing = 16  // runs after a return, an exception or longjmp has removed deeper frames
    };
    static constexpr std::uint32_t always = 16;

    Place place;
    std::uint32_t roles = 0;
    std::uint32_t depth = 0;           // bytes to add to the stack pointer, for its value at the entry or landing
    std::uint32_t condition = always;  // of a jump, as x86 numbers them
    std::uint64_t return_offset = 0;   // of a landing that follows a call: where the call returns to
};

/// The overloads of a function, and the compiler's copies of it, are one probe.
struct Plan {
    std::string name;  // empty for the places where exceptions and longjmp land
    std::string symbol;
    Place start;
    std::vector<Site> sites;

    /// Joins it with a site at the same place.
    void add(const Site& site);
};

/// What the helper makes of a pattern.
struct Resolution {
    std::vector<Plan> plans;
    std::vector<std::string> notes;  // sentences, or the lines of a listing
    std::string error;

    std::string text() const;
    /// Text that is cut short or of another version gives an error.
    static Resolution parse(std::string_view text);
};

/// The lines of a text, each split at its tabs.
std::vector<std::vector<std::string_view>> table_of(std::string_view text);
/// Zero for anything but a number.
std::uint64_t number_of(std::string_view text);

}  // namespace probes
