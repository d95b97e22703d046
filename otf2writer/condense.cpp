#include "otf2writer/condense.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "otf2writer/definitions.hpp"
#include "otf2writer/gpu_names.hpp"
#include "otf2writer/names.hpp"
#include "otf2writer/process_names.hpp"
#include "otf2writer/summarizer.hpp"

namespace otf2writer {
namespace {

/// What a rank of a small job keeps. In a larger one, where others tell much the same, it keeps a quarter of that.
constexpr std::size_t most_frames = 1536, most_samples = 1024, most_call_stacks = 256, most_file_uses = 128;
constexpr std::uint64_t most_ranks_of_small_job = 64;
constexpr std::size_t longest_text = 1024, most_text_bytes = 32 << 10;

static_assert(static_cast<int>(Sums::Of::changes) - static_cast<int>(Sums::Of::opens) == RankSummary::change);

class Condenser {
public:
    using Number = RankSummary::Number;
    using Row = Sums::Row;
    using Of = Sums::Of;

    explicit Condenser(std::string_view log) {
        while (auto definition = deserialize(log)) defined_[definition->kind].push_back(std::move(*definition));
    }

    std::optional<RankSummary> run(std::span<const std::unique_ptr<Sums>> threads, std::string_view ending) {
        if (defined_[Kind::rank].empty() || threads.empty()) return std::nullopt;
        const Sums& lead = leading_thread(threads);
        result_.head.inside_call = lead.call_depth != 0 ? 1 : 0;
        for (const auto& sums : threads) std::make_unique<Summarizer>(*sums)->leave_all();
        describe_rank(lead, ending);
        for (const Definition& handle : defined_[Kind::io_handle]) {
            if (handle.references[1] != no_id) mpi_files_.insert(at(Kind::file, handle.references[0]).references[0]);
        }
        for (const auto& sums : threads) add_thread(*sums, sums.get() == &lead);
        for (const auto& [rank, row] : peers_) result_.peers.push_back({rank, row.count, row.bytes});
        for (const auto& [width, row] : sizes_) result_.sizes.push_back({width, row.count, row.bytes});
        for (const Number cpu : cpus_) result_.cpus.push_back({cpu});
        if (has_more_regions_ && !(result_.sections.empty() && result_.gpu_kernels.empty())) {
            result_.properties.push_back(
                {text(names::rank_property::warning),
                 text("A summary has no room for some sections or kernels, so their lists are not whole.")});
        }
        add_series(lead);
        add_code();
        return std::move(result_);
    }

private:
    /// A row whose stack is still to be kept, if there is room for it after those that weigh more.
    struct Wish {
        std::uint64_t weight;
        bool leads;
        const Row* row;  // null for samples
        Sums::Sample sample;
        bool is_last_call = false;
    };

    static std::uint64_t samples_of(const Sums& sums) {
        std::uint64_t count = 0;
        for (const Sums::Sample& sample : sums.used_samples()) count += sample.count;
        for (const Row& row : sums.used_rows()) count += row.samples;
        return count;
    }

    /// The first thread, unless it leaves both the calls and the work to another.
    static const Sums& leading_thread(std::span<const std::unique_ptr<Sums>> threads) {
        const Sums* lead = threads[0].get();
        const std::uint64_t of_first = samples_of(*lead);
        for (const auto& sums : threads) {
            if (sums->totals.calls > lead->totals.calls && samples_of(*sums) > 2 * of_first) lead = sums.get();
        }
        return *lead;
    }

    /// Ids come from memory that a kill may have left in any state.
    const Definition& at(Kind kind, std::uint32_t id) const {
        static const Definition unknown{Kind::string, std::vector<std::uint32_t>(4, no_id)};
        return id < defined_[kind].size() ? defined_[kind][id] : unknown;
    }
    std::string_view string(std::uint32_t id) const { return at(Kind::string, id).text; }
    std::string_view name_of(std::uint32_t region) const { return string(at(Kind::region, region).references[0]); }
    std::string_view source_of(std::uint32_t region) const { return string(at(Kind::region, region).references[2]); }

    Number text(std::string_view words) {
        if (words.empty()) return 0;
        const auto [entry, is_new] = texts_.try_emplace(std::string(words.substr(0, longest_text)), texts_.size() + 1);
        if (is_new) text_bytes_ += result_.texts.emplace_back(entry->first).size();
        return entry->second;
    }

    Number place(std::uint32_t address) {
        if (const auto known = places_.find(address); known != places_.end()) return known->second;
        const auto code = names::CodeAddress::parse(string(address));
        if (!code) return 0;
        result_.places.push_back({text(code->module), text(code->build_id), code->address});
        return places_[address] = result_.places.size();
    }

    /// The frame of a context, and true; or without room for it that of its nearest caller that has one, and false.
    std::pair<Number, bool> frame(std::uint32_t context) {
        std::vector<std::uint32_t> missing;
        while (context < defined_[Kind::context].size() && !frames_.contains(context)) {
            missing.push_back(context);
            const std::uint32_t caller = at(Kind::context, context).references[1];
            context = caller < context ? caller : no_id;
        }
        Number caller = frames_.contains(context) ? frames_[context] : 0;
        if (!missing.empty() && (frames_.size() + missing.size() > most_frames / thrift_ || !has_room()))
            return {caller, false};
        // NOLINTNEXTLINE(modernize-loop-convert): Clang 14 cannot compile GCC's views
        for (auto id = missing.rbegin(); id != missing.rend(); ++id) {
            const Definition& defined = at(Kind::context, *id);
            RankSummary::Frame added{caller, place(defined.references[2]), 0, 0, 0};
            if (added.place == 0) {
                added.function = text(name_of(defined.references[0]));
                added.file = text(source_of(defined.references[0]));
                added.line = defined.numbers.empty() ? 0 : defined.numbers[0];
            }
            result_.frames.push_back(added);
            caller = frames_[*id] = result_.frames.size();
        }
        return {caller, true};
    }
    bool has_room() const { return text_bytes_ < most_text_bytes; }

    void describe_rank(const Sums& lead, std::string_view ending) {
        namespace property = names::rank_property;
        const Definition& rank = defined_[Kind::rank][0];
        RankSummary::Head& head = result_.head;
        head.rank = rank.numbers[0];
        head.ranks = rank.numbers[1];
        head.host = text(string(rank.references[0]));
        head.utc = rank.numbers[3] + lead.begin - rank.numbers[2];
        head.length = lead.end - std::min(lead.begin, lead.end);
        head.slot_length = lead.slot_length;
        head.paused = lead.paused;
        head.in_recorder = lead.in_recorder;
        thrift_ = head.ranks > most_ranks_of_small_job ? 4 : 1;
        for (std::uint32_t region = 0; region < defined_[Kind::region].size(); ++region) {
            if (source_of(region) == names::source_file::program) head.program = text(name_of(region));
        }
        result_.properties.push_back({text(property::ending), text(ending)});
        constexpr std::array kept{property::kernel, property::sample_period, property::excluded, property::warning,
                                  property::loss,   property::command,       property::job,      property::step,
                                  property::cores,  property::mpi_library};
        for (const Definition& one : defined_[Kind::property]) {
            const std::string_view name = string(one.references[0]), value = string(one.references[1]);
            if (name == names::process_property::program) head.program = text(value);
            if (std::count(kept.begin(), kept.end(), name) == 0 || text_bytes_ > most_text_bytes / 4) continue;
            result_.properties.push_back({text(name), text(value)});
            if (name == property::sample_period)
                sample_period_ = std::strtoull(std::string(value).c_str(), nullptr, 10);
        }
    }

    /// Plus 1, or 0. The peers in an intercommunicator are of the group that this rank is not in.
    Number world_rank(std::uint32_t communicator, std::uint32_t peer) const {
        const std::vector<std::uint32_t>& of = at(Kind::communicator, communicator).references;
        const Definition* group = &at(Kind::group, of[1]);
        if (!group->text.empty()) return result_.head.rank + 1;
        if (of[2] != no_id && std::count(group->numbers.begin(), group->numbers.end(), result_.head.rank) > 0)
            group = &at(Kind::group, of[2]);
        return peer < group->numbers.size() && group->numbers[peer] < result_.head.ranks ? group->numbers[peer] + 1 : 0;
    }

    static void add_to(Tally::Messages& sum, std::uint64_t count, std::uint64_t bytes) {
        sum = {sum.count + count, sum.bytes + bytes};
    }

    void add_thread(const Sums& sums, bool leads) {
        const std::uint64_t sampled = samples_of(sums);
        std::uint64_t preempted = 0;
        for (const Row& row : sums.used_rows())
            preempted += row.key.of == Of::kernel && row.key.id == sums.vocabulary.preempted ? row.time : 0;
        if (leads || sampled > 0) result_.threads.push_back({leads ? 1U : 0U, sampled, preempted});
        result_.head.lost += sums.lost;
        for (std::size_t width = 0; width < sums.sizes.size(); ++width) {
            if (sums.sizes[width].count > 0) add_to(sizes_[width], sums.sizes[width].count, sums.sizes[width].bytes);
        }
        for (const Row& row : sums.used_rows()) {
            const bool is_last_call = leads && &row - sums.rows.data() == sums.last_call;
            if (row.key.of == Of::call && row.key.site != no_id && source_of(row.key.id) == names::source_file::mpi)
                mpi_sites_.insert(row.key.site);
            add_row(row, leads, is_last_call);
        }
        std::vector<Sums::Sample>& samples = leads ? lead_samples_ : other_samples_;
        samples.insert(samples.end(), sums.used_samples().begin(), sums.used_samples().end());
    }

    void add_row(const Row& row, bool leads, bool is_last_call) {
        const Sums::Key& key = row.key;
        switch (key.of) {
        case Of::call:
            return wishes_.push_back(
                {is_last_call ? UINT64_MAX : row.time + row.before, leads, &row, {}, is_last_call});
        case Of::opens:
        case Of::reads:
        case Of::writes:
        case Of::syncs:
        case Of::closes:
        case Of::changes:
        case Of::lookups: return wishes_.push_back({row.time, leads, &row, {}});
        case Of::region:
            if (leads && source_of(key.id) == names::source_file::section && text_bytes_ < most_text_bytes / 2)
                result_.sections.push_back({text(name_of(key.id)), row.count, row.time});
            if (source_of(key.id) == names::gpu::kernel_file) add_named(result_.gpu_kernels, name_of(key.id), row);
            if (source_of(key.id) == names::gpu::copy_file) add_named(result_.gpu_copies, name_of(key.id), row);
            if (key.id == no_id) has_more_regions_ = true;
            return;
        case Of::kernel:
            if (leads && source_of(key.id) == names::source_file::kernel)
                result_.kernel.push_back({text(name_of(key.id)), key.site == 1 ? 1U : 0U, row.count, row.time});
            return;
        case Of::rival:
            if (leads && key.id != no_id) result_.rivals.push_back({text(string(key.id)), row.count, row.time});
            return;
        case Of::cpu:
            if (key.id != no_id) cpus_.insert(key.id);
            return;
        case Of::peer: return add_to(peers_[world_rank(key.id, key.site)], row.count, row.bytes);
        default: return;
        }
    }

    void add_named(std::vector<RankSummary::Named>& table, std::string_view name, const Row& row) {
        const Number id =
            text(text_bytes_ < most_text_bytes / 2 || texts_.contains(std::string(name)) ? name : "(others)");
        auto sum = std::ranges::find(table, id, &RankSummary::Named::name);
        if (sum == table.end()) sum = table.insert(sum, {id, 0, 0});
        *sum = {id, sum->count + row.count, sum->time + row.time};
    }

    void add_series(const Sums& lead) {
        Sums::Totals before{};
        for (std::uint32_t slot = 0; slot <= lead.slot_count; ++slot) {
            const Sums::Totals& now = slot < lead.slot_count ? lead.series[slot] : lead.totals;
            const auto growth = [&](std::uint64_t Sums::Totals::*total) {
                const std::uint64_t earlier = std::exchange(before.*total, std::max(before.*total, now.*total));
                return before.*total - earlier;
            };
            result_.series.push_back({growth(&Sums::Totals::calls), growth(&Sums::Totals::bytes),
                                      growth(&Sums::Totals::in_calls), growth(&Sums::Totals::in_files),
                                      growth(&Sums::Totals::preempted)});
        }
    }

    void add_code() {
        for (const bool leads : {true, false}) {
            std::vector<Sums::Sample>& samples = leads ? lead_samples_ : other_samples_;
            samples.resize(thin_samples(samples, most_samples / thrift_ / (leads ? 1 : 4)));
            for (const Sums::Sample& one : samples)
                wishes_.push_back({one.count * sample_period_, leads, nullptr, one});
        }
        std::stable_sort(wishes_.begin(), wishes_.end(), [](const Wish& a, const Wish& b) {
            return std::pair(a.leads, a.weight) > std::pair(b.leads, b.weight);
        });
        for (const Wish& wish : wishes_) {
            if (wish.row == nullptr) {
                add_sample(wish);
            } else {
                wish.row->key.of == Of::call ? add_call(wish) : add_file_use(wish);
            }
        }
    }

    /// The row with that key in `known`, which starts as `empty`.
    template <class Table, class Known>
    static auto& row_in(Table& table, Known& known, const typename Known::key_type& key,
                        const typename Table::value_type& empty) {
        const auto [entry, is_new] = known.try_emplace(key, table.size());
        if (is_new) table.push_back(empty);
        return table[entry->second];
    }

    void add_sample(const Wish& wish) {
        const auto [stack, is_whole] = frame(wish.sample.stack);
        const Number leaf = is_whole || stack == 0 ? place(wish.sample.leaf) : 0;
        auto& sum = row_in(result_.samples, samples_, {leaf, stack, wish.leads}, {leaf, stack, wish.leads, 0, 0});
        sum.count += wish.sample.count;
        sum.slots |= wish.leads ? wish.sample.slots : 0;
    }

    void add_call(const Wish& wish) {
        const Row& row = *wish.row;
        const bool has_place = calls_.size() < most_call_stacks / thrift_;
        const auto [stack, is_whole] = frame(has_place ? row.key.stack : no_id);
        const RankSummary::Call empty{text(name_of(row.key.id)),
                                      text(source_of(row.key.id)),
                                      has_place ? place(row.key.site) : 0,
                                      is_whole ? stack : 0,
                                      wish.leads,
                                      0,
                                      0,
                                      0,
                                      0,
                                      0};
        auto& sum =
            row_in(result_.calls, calls_, {empty.name, empty.library, empty.site, empty.stack, wish.leads}, empty);
        sum.count += row.count;
        sum.time += row.time;
        sum.bytes += row.bytes;
        sum.before += row.before;
        sum.samples += row.samples;
        if (wish.is_last_call) result_.head.last_call = &sum - result_.calls.data() + 1;
    }

    void add_file_use(const Wish& wish) {
        const Row& row = *wish.row;
        const Of of = row.key.of;
        const bool has_handle = of < Of::lookups;
        const std::vector<std::uint32_t>& handle = at(Kind::io_handle, row.key.id).references;
        // MPI-IO has a handle of its own, with a communicator, beside those that it opens through the C library.
        const bool is_beneath_mpi = mpi_sites_.contains(row.key.site) && (!has_handle || handle[1] == no_id);
        if (is_beneath_mpi && row.time == 0) return;
        const bool has_place = files_.size() < most_file_uses / thrift_ && has_room();
        const std::uint32_t name = has_handle ? at(Kind::file, handle[0]).references[0] : row.key.id;
        // What it does for a request outside the call that started it is only summed.
        if (row.key.site == Sums::summed_site && has_handle && mpi_files_.contains(name)) return;
        const auto [stack, is_whole] = frame(has_place ? row.key.stack : no_id);
        const RankSummary::FileUse empty{
            has_place || texts_.contains(std::string(string(name))) ? text(string(name)) : 0,
            static_cast<Number>(of) - static_cast<Number>(Of::opens),
            has_place ? place(row.key.site) : 0,
            is_whole ? stack : 0,
            wish.leads,
            0,
            0,
            0,
            row.key.site == Sums::early_site};
        auto& sum = row_in(result_.files, files_,
                           {empty.path, empty.action, empty.site, empty.stack, wish.leads + 2 * empty.is_early}, empty);
        sum.count += row.count;
        sum.time += row.time;
        sum.bytes += row.bytes;
    }

    PerKind<std::vector<Definition>> defined_;
    RankSummary result_;
    std::size_t thrift_ = 1;
    bool has_more_regions_ = false;
    std::uint64_t sample_period_ = 1;
    std::size_t text_bytes_ = 0;
    std::vector<Wish> wishes_;
    std::vector<Sums::Sample> lead_samples_, other_samples_;
    std::set<std::uint32_t> mpi_sites_, mpi_files_;
    std::set<Number> cpus_;
    std::map<Number, Tally::Messages> peers_, sizes_;
    // The rows of the result.
    std::map<std::string, Number> texts_;
    std::map<std::uint32_t, Number> places_, frames_;
    std::map<std::array<Number, 3>, std::size_t> samples_;
    std::map<std::array<Number, 5>, std::size_t> calls_, files_;
};

}  // namespace

std::optional<RankSummary> condense(std::string_view log, std::span<const std::unique_ptr<Sums>> threads,
                                    std::string_view ending) {
    return Condenser(log).run(threads, ending);
}

}  // namespace otf2writer
