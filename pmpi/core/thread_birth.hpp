#pragma once

#include <cstdint>

namespace pmpi {

/// The ticks at which the calling thread began, if that was seen. It gets no location that was in use since then.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local std::uint64_t birth_of_thread = UINT64_MAX;
/// The function that it was started with, or 0.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local std::uintptr_t first_function_of_thread = 0;

}  // namespace pmpi
