// The text of `mpirecord --check`: what this user can record here, found by trying, and how to get the rest.
#pragma once

#include <string>

#include "kernelbridge/thread_events.hpp"

namespace kernelbridge {

std::string check_classes(EventSettings settings);
std::string check_probes(const EventSettings& settings);
std::string check_counters();

}  // namespace kernelbridge
