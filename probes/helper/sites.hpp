// Reads a function's instructions, to find where its calls begin and end.
#pragma once

#include "probes/helper/choice.hpp"
#include "probes/plan.hpp"

namespace probes {

/// Adds the function's sites. `callers` are searched for the places that its tail calls return to.
/// Throws std::runtime_error if it cannot be timed.
void add_sites(const Function& function, bool timed, const Binaries& callers, Plan& plan);

/// The places where exceptions and longjmp land, as far as `users` make use of them.
Plan plan_unwinding(const Binaries& users, const Binaries& all);

}  // namespace probes
