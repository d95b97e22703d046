// Puts the recorder between a program and the C library.
//
// The recorder exports none of these functions. It stores its wrappers in the import tables of the program's modules,
// so the program sees the same symbols as before, a shell that never loads the core pays nothing, and the recorder's
// own calls go straight to the library. Another tool that is preloaded keeps its turn, after ours.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <initializer_list>
#include <string_view>

namespace pmpi::libc {

/// What `wrapper` is to call: the function that the program would have reached, or an earlier wrapper of that name.
template <auto wrapper>
inline decltype(wrapper) real = nullptr;

struct Wrapper {
    const char* name;
    void* function;
    void (*set_real)(void* address);
};

/// One function wraps one name. It must not be noexcept if it is a cancellation point.
template <auto wrapper>
Wrapper wrap(const char* name) {
    return {name, reinterpret_cast<void*>(wrapper),
            [](void* address) { real<wrapper> = reinterpret_cast<decltype(wrapper)>(address); }};
}

/// A function's name as a template argument, so that one template can wrap several.
template <std::size_t size>
struct Name {
    constexpr Name(const char (&name)[size]) { std::copy_n(name, size, text.begin()); }
    std::array<char, size> text{};
};

/// The entry for a template whose first argument is the name.
#define PMPI_WRAP(wrapper, name, ...) ::pmpi::libc::wrap<wrapper<name __VA_OPT__(, ) __VA_ARGS__>>(name)

/// From now on the program calls these, also from libraries that it loads later. It passes over those that are in
/// place already, and names that the C library lacks. Call it under `guarded`.
void interpose(std::initializer_list<Wrapper> wrappers);

/// The same for glibc's inner functions of a FILE, such as `_IO_file_write`. All of stdio reaches the kernel through
/// them, so a call that only fills or empties a buffer costs nothing. False if this C library has no such function.
bool interpose_in_stdio(const Wrapper& wrapper);

/// Catches up with the libraries that have been loaded. Call it under `guarded`.
void follow_libraries();

}  // namespace pmpi::libc
