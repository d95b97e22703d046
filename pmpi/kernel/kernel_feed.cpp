#include "pmpi/kernel/kernel_feed.hpp"

#include <otf2/OTF2_Definitions.h>

#include "otf2writer/names.hpp"
#include "pmpi/core/guard.hpp"
#include "pmpi/stacks/sample_stacks.hpp"

namespace pmpi {

namespace names = otf2writer::names;
using otf2writer::Type;

KernelFeed::KernelFeed(const kernelbridge::EventSettings& settings, pid_t thread, otf2writer::DefinitionLog& log,
                       CodeMap& code, kernelbridge::StackReader* stacks)
    : source_(settings, thread, stacks), log_(log), code_(code) {}

void KernelFeed::follow_samples(pid_t thread, std::shared_ptr<SampleObserver> observer) {
    if (source_.sampler() != nullptr) follower_.emplace(source_, thread, std::move(observer));
}

std::span<const otf2writer::Record> KernelFeed::read(const otf2writer::TickScale& now, bool last) {
    if (mode == Mode::stopped) return {};
    events_.clear();
    records_.clear();
    if (last) {
        if (follower_) follower_->stop();
        source_.finish(static_cast<std::int64_t>(now.time), events_);
    } else {
        source_.read(static_cast<std::int64_t>(now.time), events_);
    }
    if (follower_) follower_->hide_pauses(events_);
    for (const kernelbridge::Event& event : events_) translate(event);
    return records_;
}

void KernelFeed::translate(const kernelbridge::Event& event) {
    using kernelbridge::Kind;
    namespace parameter = names::parameter;
    const auto code = [&](std::string_view name) {
        add<Type::parameter_string>(event.time, constants_.parameter(name), code_.sampled(event.value, event.time));
    };
    const auto number = [&](std::string_view name) {
        add<Type::parameter_unsigned>(event.time, constants_.parameter(name, OTF2_PARAMETER_TYPE_UINT64), event.value);
    };
    switch (event.kind) {
    case Kind::enter: return add<Type::enter>(event.time, region(event.name), otf2writer::no_id, otf2writer::no_id);
    case Kind::leave: return add<Type::leave>(event.time);
    case Kind::sample:
        add_stack(event);
        code(parameter::sample);
        records_.back().longs[0] = event.value;  // by which a summary finds the neighbours of a rare address
        return;
    case Kind::page_fault: return code(parameter::page_fault);
    case Kind::major_fault: return code(parameter::major_fault);
    case Kind::lost: return number(parameter::lost);
    case Kind::cpu: return number(parameter::cpu);
    case Kind::tracepoint: return add_note(parameter::tracepoint, event);
    case Kind::tcp_send: return add_note(parameter::tcp_send, event, names::attribute::bytes);
    case Kind::tcp_receive: return add_note(parameter::tcp_receive, event, names::attribute::bytes);
    case Kind::retransmit: return add_note(parameter::retransmit, event);
    case Kind::ran_instead: return add_note(parameter::ran_instead, event, names::attribute::cpu);
    case Kind::blocked_in: return add_note(parameter::blocked_in, event);
    case Kind::woken_by: return add_note(parameter::woken_by, event);
    case Kind::block_io: return add_note(parameter::block_io, event, names::attribute::bytes);
    }
}

void KernelFeed::add_stack(const kernelbridge::Event& sample) {
    const SampledStack stack = SampledStack::from_number(sample.offset);
    if (stack.context == otf2writer::no_id) return;
    if (stack.in_recorder) return add<Type::stack_of_call>(sample.time, stack.context);
    add<Type::attribute>(sample.time, otf2writer::standard::call_stack, OTF2_TYPE_CALLING_CONTEXT, stack.context);
    add_attribute(names::attribute::stack_has_leaf, sample.time, stack.has_leaf ? 1 : 0);
}

void KernelFeed::add_note(std::string_view name, const kernelbridge::Event& event, std::string_view value_attribute) {
    if (!value_attribute.empty()) add_attribute(value_attribute, event.time, event.value);
    add_attribute(names::attribute::offset, event.time, event.offset);
    add_attribute(names::attribute::duration, event.time, event.duration);
    add_attribute(names::attribute::age, event.time, event.age);
    add<Type::parameter_string>(event.time, constants_.parameter(name), string(event.name));
}

void KernelFeed::add_attribute(std::string_view name, std::uint64_t time, std::uint64_t value) {
    if (value == 0) return;
    add<Type::attribute>(time, constants_.attribute(name), OTF2_TYPE_UINT64, value);
}

std::uint32_t KernelFeed::region(kernelbridge::NameId name) {
    if (name >= regions_.size()) regions_.resize(name + 1);
    if (!regions_[name]) {
        const std::string full = std::string(names::kernel_region::prefix) + std::string(source_.name(name));
        regions_[name] = log_.region(full, "", names::source_file::kernel, OTF2_REGION_ROLE_ARTIFICIAL,
                                     OTF2_PARADIGM_MEASUREMENT_SYSTEM);
    }
    return *regions_[name];
}

std::uint32_t KernelFeed::string(kernelbridge::NameId name) {
    if (name >= strings_.size()) strings_.resize(name + 1);
    if (!strings_[name]) strings_[name] = log_.string(source_.name(name));
    return *strings_[name];
}

}  // namespace pmpi
