// Whatever is in a ring or comes from the daemon, the events stay ordered and nested.
#include <algorithm>
#include <cstdlib>

#include "../unit/kernelbridge/invariants.hpp"
#include "kernelbridge/decoder.hpp"
#include "kernelbridge/protocol.hpp"
#include "kernelbridge/sampler.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace kernelbridge;
    Bytes input = std::as_bytes(std::span(data, size));
    Names names;
    Decoder decoder(names, load<std::int8_t>(input, 0));
    // The fields' places come from the daemon, so they are input too.
    for (std::uint8_t role = 0; role <= static_cast<std::uint8_t>(Role::tracepoint) + 1; ++role) {
        decoder.add_source(role, {static_cast<Role>(role), 0, load<Field>(input, 1), load<Field>(input, 7)});
    }
    input = input.subspan(std::min<std::size_t>(16, input.size()));

    protocol::for_each_note({reinterpret_cast<const char*>(input.data()), input.size()},
                            [&](const protocol::Note& note) { names.intern(note.text); });

    std::vector<Event> events;
    while (!input.empty()) {
        const std::size_t length = std::clamp<std::size_t>(load<perf_event_header>(input, 0).size, 1, input.size());
        const Bytes record = input.first(length);
        if (const auto sample = parse_stack_sample(record, 0); sample && !sample->stack.empty()) {
            if (sample->stack.data() + sample->stack.size() > record.data() + record.size()) std::abort();
            decoder.insert({decoder.time_of(record), Kind::sample}, events);
        }
        decoder.decode(record, events);
        input = input.subspan(length);
    }
    decoder.close(0, events);
    if (!is_ordered_and_nested(events)) std::abort();
    return 0;
}
