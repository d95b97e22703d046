// The HDF5 report: a compressed dataset of records for each table.
#include <hdf5.h>

#include <cerrno>
#include <system_error>

#include "analyzer/analyses/catalogue/catalogue.hpp"
#include "analyzer/analyses/plugins/output.hpp"
#include "analyzer/export/report.hpp"

namespace analyzer {
namespace {

constexpr std::uint32_t hdf5_schema = 1;

/// The errno of a failure inside the library is that of the system call, if one was the cause.
hid_t checked(hid_t result) {
    if (result < 0) throw std::system_error(errno == 0 ? EIO : errno, std::generic_category());
    return result;
}

class Handle {
public:
    explicit Handle(hid_t id) : id_(checked(id)) {}
    Handle(const Handle&) = delete;
    Handle& operator=(const Handle&) = delete;
    ~Handle() {
        if (id_ >= 0) H5Idec_ref(id_);
    }

    operator hid_t() const { return id_; }
    /// Closing writes, and so can fail.
    void close() { checked(H5Idec_ref(std::exchange(id_, -1))); }

private:
    hid_t id_;
};

/// A field's room in a record.
struct Slot : Field {
    explicit Slot(const Field& field) : Field(field), size(type == text ? 1 : type == integer ? 4 : 8) {}
    std::size_t size;
};

class TableWriter {
public:
    TableWriter(hid_t file, const char* name, std::vector<Slot> fields)
        : fields_(std::move(fields)), row_size_(row_size()), type_(row_type()), table_(create(file, name)) {}

    /// `cell_at(index)` gives the Cell of each field.
    template <class CellAt>
    void add(CellAt cell_at) {
        for (std::size_t at = 0; at < fields_.size(); ++at)
            std::visit([&](auto value) { put(fields_[at], value); }, cell_at(at));
        if (rows_.size() >= chunk_rows() * row_size_) flush();
    }

    void close() {
        flush();
        table_.close();
    }

private:
    std::size_t chunk_rows() const { return std::max<std::size_t>(1, (std::size_t{256} << 10) / row_size_); }

    std::size_t row_size() const {
        std::size_t size = 0;
        for (const Slot& field : fields_) size += field.size;
        return size;
    }

    hid_t row_type() const {
        const hid_t row = checked(H5Tcreate(H5T_COMPOUND, row_size_));
        std::size_t offset = 0;
        for (const Slot& field : fields_) {
            const std::array<hid_t, 4> types{H5T_NATIVE_INT32, H5T_NATIVE_INT64, H5T_NATIVE_DOUBLE, H5T_C_S1};
            const Handle type(H5Tcopy(types[field.type]));
            if (field.type == Field::text) {
                checked(H5Tset_size(type, field.size));
                checked(H5Tset_strpad(type, H5T_STR_NULLPAD));
            }
            checked(H5Tinsert(row, field.name, offset, type));
            offset += field.size;
        }
        return row;
    }

    hid_t create(hid_t file, const char* name) const {
        const hsize_t empty = 0;
        const hsize_t unlimited = H5S_UNLIMITED;
        const hsize_t chunk = chunk_rows();
        const Handle space(H5Screate_simple(1, &empty, &unlimited));
        const Handle properties(H5Pcreate(H5P_DATASET_CREATE));
        checked(H5Pset_chunk(properties, 1, &chunk));
        checked(H5Pset_shuffle(properties));
        checked(H5Pset_deflate(properties, 1));
        checked(H5Pset_obj_track_times(properties, false));
        return H5Dcreate2(file, name, type_, space, H5P_DEFAULT, properties, H5P_DEFAULT);
    }

    template <class Value>
    void put(const Slot& field, const Value& value) {
        if constexpr (std::is_convertible_v<Value, std::string_view>) {
            const std::string_view text = std::string_view(value).substr(0, field.size);
            rows_.append(text).append(field.size - text.size(), '\0');
        } else if constexpr (std::is_floating_point_v<Value>) {
            pack(rows_, value);
        } else if (field.type == Field::integer) {
            pack(rows_, static_cast<std::int32_t>(value));
        } else {
            pack(rows_, static_cast<std::int64_t>(value));
        }
    }

    void flush() {
        const hsize_t count = rows_.size() / row_size_;
        const hsize_t size = written_ + count;
        if (count == 0) return;
        checked(H5Dset_extent(table_, &size));
        const Handle in_file(H5Dget_space(table_));
        const Handle in_memory(H5Screate_simple(1, &count, nullptr));
        checked(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, &written_, nullptr, &count, nullptr));
        checked(H5Dwrite(table_, type_, in_memory, in_file, H5P_DEFAULT, rows_.data()));
        written_ = size;
        rows_.clear();
    }

    std::vector<Slot> fields_;
    std::size_t row_size_;
    Handle type_;
    Handle table_;
    Bytes rows_;
    hsize_t written_ = 0;
};

void write_attribute(hid_t file, const char* name, hid_t type, const void* value) {
    const Handle space(H5Screate(H5S_SCALAR));
    const Handle attribute(H5Acreate2(file, name, type, space, H5P_DEFAULT, H5P_DEFAULT));
    checked(H5Awrite(attribute, type, value));
}

/// Text has a fixed width, which pandas.read_hdf needs. Its padding compresses to nothing.
void widen(Slot& slot, const Cell& cell) {
    constexpr std::size_t widest = 1024;
    if (const auto* text = std::get_if<std::string_view>(&cell))
        slot.size = std::max(slot.size, std::min(widest, text->size()));
}

/// Without a file, on the processes other than the leader, it takes no rows.
class Hdf5Sink final : public TableSink {
public:
    explicit Hdf5Sink(hid_t file = H5I_INVALID_HID) : file_(file) {}

private:
    void take(const TableSchema& table, const void* widest,
              const std::function<void(const AddRow&)>& each_row) override {
        if (file_ == H5I_INVALID_HID) return;
        std::vector<Slot> slots(table.fields.begin(), table.fields.end());
        const auto measure = [&](const void* row) {
            for (Slot& slot : slots) {
                if (slot.type == Field::text) widen(slot, slot.read(slot, row));
            }
        };
        measure(widest);
        if (std::ranges::any_of(slots, [](const Slot& slot) { return slot.type == Field::text; })) each_row(measure);
        TableWriter writer(file_, table.name, slots);
        each_row([&](const void* row) { writer.add([&](std::size_t at) { return slots[at].read(slots[at], row); }); });
        writer.close();
    }

    hid_t file_;
};

void write_plugin_table(hid_t group, const plugins::ResultTable& table) {
    using enum plugins::ResultTable::Type;
    const auto cell_of = [](const plugins::ResultTable::Cell& cell) {
        return std::visit([](const auto& value) { return Cell(value); }, cell);
    };
    std::vector<Slot> slots;
    for (const auto& [name, type] : table.columns) {
        const bool is_whole = type == integer || type == bytes;
        slots.emplace_back(Field{name.c_str(), type == text ? Field::text
                                               : is_whole   ? Field::large_integer
                                                            : Field::real});
        for (const auto& row : table.rows) widen(slots.back(), cell_of(row[slots.size() - 1]));
    }
    TableWriter writer(group, table.name.c_str(), std::move(slots));
    for (const auto& row : table.rows) writer.add([&](std::size_t at) { return cell_of(row[at]); });
    writer.close();
}

void write_plugins(hid_t file, const std::vector<plugins::Output>& outputs) {
    if (outputs.empty()) return;
    const Handle all(H5Gcreate2(file, "plugins", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    for (const plugins::Output& output : outputs) {
        const Handle group(H5Gcreate2(all, output.name.c_str(), H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
        for (const plugins::ResultTable& table : output.tables) write_plugin_table(group, table);
    }
}

void write_attributes(hid_t file, const Trace& trace, const Profile& profile, const AnomalyReport& anomalies) {
    const auto write_count = [&](const char* name, std::uint64_t count) {
        write_attribute(file, name, H5T_NATIVE_INT64, &count);
    };
    const double duration = seconds(trace.window.length());
    write_count("schema", hdf5_schema);
    write_count("ranks", trace.rank_count());
    write_count("events", profile.events);
    write_count("complete", anomalies.complete ? 1 : 0);
    write_attribute(file, "duration", H5T_NATIVE_DOUBLE, &duration);
}

void write_tables(Results& results, Hdf5Sink sink) {
    for (const auto& [schemas, write] : results.get<Catalogue>().tables) write(sink, results);
}

}  // namespace

void write_hdf5_report(Results& results, const std::string& path) {
    if (!results.get<Team>().leads()) return write_tables(results, Hdf5Sink());
    // The library's clean-up at exit crashes on a file that could not be closed.
    H5dont_atexit();
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
    try {
        errno = 0;
        Handle file(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT));
        errno = 0;
        write_attributes(file, results.get<Trace>(), results.get<Profile>(), results.get<AnomalyReport>());
        write_tables(results, Hdf5Sink(file));
        write_plugins(file, results.get<plugins::Outputs>());
        file.close();
    } catch (const std::system_error& error) {
        throw std::runtime_error("cannot write " + path + ": " + error.code().message());
    }
}

}  // namespace analyzer
