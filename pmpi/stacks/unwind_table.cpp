#include "pmpi/stacks/unwind_table.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "pmpi/stacks/machine.hpp"

namespace pmpi {
namespace {

using RuleKind = UnwindRule::Kind;

constexpr std::uint64_t longest_entry = 1 << 20;

/// DW_EH_PE_*: the low bits give a pointer's format, and the high ones what it is relative to.
enum PointerEncoding : std::uint8_t {
    native_word = 0x00,
    unsigned_leb = 0x01,
    unsigned_2 = 0x02,
    unsigned_4 = 0x03,
    unsigned_8 = 0x04,
    signed_leb = 0x09,
    signed_2 = 0x0a,
    signed_4 = 0x0b,
    signed_8 = 0x0c,
    format_bits = 0x0f,
    from_itself = 0x10,
    from_table = 0x30,
    origin_bits = 0x70,
};

/// Numbers from a range of memory. After a failure all are 0. Signed ones wrap around, as addresses do.
class TableReader {
public:
    TableReader(Memory& memory, std::uint64_t begin, std::uint64_t size) : memory_(&memory), at_(begin), left_(size) {}

    bool failed() const { return failed_; }
    bool has_more() const { return !failed_ && left_ > 0; }
    std::uint64_t position() const { return at_; }

    template <class Number>
    std::uint64_t fixed() {
        Number value = 0;
        failed_ = failed_ || left_ < sizeof value || !memory_->read(at_, &value, sizeof value);
        if (failed_) return 0;
        at_ += sizeof value;
        left_ -= sizeof value;
        return static_cast<std::uint64_t>(value);
    }
    std::uint8_t byte() { return fixed<std::uint8_t>(); }

    std::uint64_t leb(bool is_signed = false) {
        std::uint64_t value = 0;
        for (unsigned shift = 0; shift < 64; shift += 7) {
            const std::uint64_t part = byte();
            value |= (part & 0x7fU) << shift;
            if (part >= 0x80) continue;
            return is_signed && part >= 0x40 && shift < 57 ? value | UINT64_MAX << (shift + 7) : value;
        }
        failed_ = true;
        return 0;
    }

    std::uint64_t pointer(std::uint8_t encoding) {
        const std::uint64_t origin = (encoding & origin_bits) == from_itself ? at_ : 0;
        switch (encoding & format_bits) {
        case native_word:
        case unsigned_8:
        case signed_8: return origin + fixed<std::uint64_t>();
        case unsigned_leb: return origin + leb();
        case unsigned_2: return origin + fixed<std::uint16_t>();
        case unsigned_4: return origin + fixed<std::uint32_t>();
        case signed_leb: return origin + leb(true);
        case signed_2: return origin + fixed<std::int16_t>();
        case signed_4: return origin + fixed<std::int32_t>();
        default: failed_ = true; return 0;
        }
    }

    /// Splits off the next bytes.
    TableReader take(std::uint64_t size) {
        failed_ = failed_ || size > left_;
        TableReader part(*memory_, at_, size);
        part.failed_ = failed_;
        if (failed_) return part;
        at_ += size;
        left_ -= size;
        return part;
    }

private:
    Memory* memory_;
    std::uint64_t at_;
    std::uint64_t left_;
    bool failed_ = false;
};

/// The body of a CIE or an FDE.
TableReader entry_at(Memory& memory, std::uint64_t address) {
    TableReader reader(memory, address, longest_entry);
    return reader.take(reader.fixed<std::uint32_t>());
}

UnwindRule make_rule(RuleKind kind, std::uint64_t base, std::uint64_t offset, std::uint64_t addend = 0) {
    const auto signed_offset = static_cast<std::int64_t>(offset), signed_addend = static_cast<std::int64_t>(addend);
    if (base > UnwindRule::frame_address || !std::in_range<std::int32_t>(signed_offset) ||
        !std::in_range<std::int16_t>(signed_addend))
        return {RuleKind::unknown};
    return {kind, static_cast<std::uint8_t>(base), static_cast<std::int16_t>(addend),
            static_cast<std::int32_t>(offset)};
}

/// Reduces a DWARF expression to a rule. The instruction's address is known, so that of a stub in the procedure linkage
/// table becomes a sum. Those of signal frames and of realigned frames become slots.
class Expression {
public:
    Expression(std::uint64_t address, bool starts_with_frame_address) : address_(address) {
        if (starts_with_frame_address) terms_.push_back({UnwindRule::frame_address, 0});
    }

    /// `is_address` says that the wanted value is stored at the result.
    UnwindRule reduce(TableReader code, bool is_address) {
        bool good = true;
        while (good && code.has_more()) good = execute(code.byte(), code) && terms_.size() <= most_terms;
        if (!good || code.failed() || terms_.empty() || (is_address && !load())) return {RuleKind::unknown};
        const Term& term = terms_.back();
        if (!term.slot) return make_rule(RuleKind::sum, term.base, term.number);
        return make_rule(RuleKind::slot, term.base, *term.slot, term.number);
    }

private:
    /// DW_OP_*
    enum Operation : std::uint8_t {
        deref = 0x06,
        const1u = 0x08,
        const1s,
        const2u,
        const2s,
        const4u,
        const4s,
        constu = 0x10,
        consts,
        bit_and = 0x1a,
        minus = 0x1c,
        plus = 0x22,
        plus_uconst,
        shl,
        ge = 0x2a,
        lit0 = 0x30,
        breg0 = 0x70,
    };
    static constexpr std::size_t most_terms = 16;
    static constexpr unsigned family_size = 32;  // of lit and of breg
    static constexpr std::uint64_t constant = UINT64_MAX;

    /// `number` plus the base register, or plus the word at base + `slot`.
    struct Term {
        std::uint64_t base;
        std::uint64_t number;
        std::optional<std::uint64_t> slot{};
    };

    bool push(std::uint64_t number, std::uint64_t base = constant) {
        terms_.push_back({base, number});
        return true;
    }

    bool load() {
        if (terms_.empty() || terms_.back().slot || terms_.back().base == constant) return false;
        terms_.back().slot = std::exchange(terms_.back().number, 0);
        return true;
    }

    bool combine(std::uint8_t operation) {
        if (terms_.size() < 2 || terms_.back().base != constant) return false;
        const std::uint64_t right = terms_.back().number;
        terms_.pop_back();
        std::uint64_t& left = terms_.back().number;
        switch (operation) {
        case plus: left += right; return true;
        case minus: left -= right; return true;
        case bit_and: left &= right; break;
        case shl: left = right < 64 ? left << right : 0; break;
        case ge: left = static_cast<std::int64_t>(left) >= static_cast<std::int64_t>(right) ? 1 : 0; break;
        default: return false;
        }
        return terms_.back().base == constant;
    }

    bool execute(std::uint8_t operation, TableReader& code) {
        if (operation >= lit0 && operation < lit0 + family_size) return push(operation - lit0);
        if (operation >= breg0 && operation < breg0 + family_size) {
            const unsigned base = operation - breg0;
            const bool is_instruction_pointer = !machine::has_link_register && base == machine::return_address;
            return is_instruction_pointer ? push(address_ + code.leb(true)) : push(code.leb(true), base);
        }
        switch (operation) {
        case deref: return load();
        case const1u: return push(code.byte());
        case const1s: return push(code.fixed<std::int8_t>());
        case const2u: return push(code.fixed<std::uint16_t>());
        case const2s: return push(code.fixed<std::int16_t>());
        case const4u: return push(code.fixed<std::uint32_t>());
        case const4s: return push(code.fixed<std::int32_t>());
        case constu: return push(code.leb());
        case consts: return push(code.leb(true));
        case plus_uconst: return push(code.leb()) && combine(plus);
        default: return combine(operation);
        }
    }

    std::uint64_t address_;
    std::vector<Term> terms_;
};

/// What the entries of several functions share: a CIE.
struct CommonEntry {
    std::uint64_t code_unit = 0;
    std::uint64_t data_unit = 0;
    std::uint64_t return_register = 0;
    std::uint8_t address_encoding = native_word;
    bool has_extra_data = false;
    bool is_signal_frame = false;

    /// Leaves the reader at the initial instructions.
    bool read(TableReader& reader) {
        constexpr std::size_t most_letters = 8;
        if (reader.fixed<std::uint32_t>() != 0) return false;
        const std::uint8_t version = reader.byte();
        std::string letters;
        while (const std::uint8_t letter = reader.byte()) {
            if (letters.size() == most_letters) return false;
            letters += static_cast<char>(letter);
        }
        has_extra_data = letters.starts_with('z');
        if ((version != 1 && version != 3) || (!letters.empty() && !has_extra_data)) return false;
        code_unit = reader.leb();
        data_unit = reader.leb(true);
        return_register = version == 1 ? reader.byte() : reader.leb();
        TableReader extra = reader.take(has_extra_data ? reader.leb() : 0);
        for (const char letter : letters) {
            if (letter == 'R') address_encoding = extra.byte();
            if (letter == 'P') extra.pointer(extra.byte());
            if (letter == 'L') extra.byte();
            if (letter == 'S') is_signal_frame = true;
        }
        return !extra.failed();
    }
};

/// Runs call frame instructions, up to the row of one address.
class RowBuilder {
public:
    RowBuilder(const CommonEntry& common, std::uint64_t function, std::uint64_t size, std::uint64_t address)
        : common_(common), address_(address), location_(function) {
        row_.function = function;
        row_.function_end = function + size;
        row_.is_signal_frame = common.is_signal_frame;
    }

    std::optional<UnwindRow> build(TableReader initial, TableReader own) {
        if (!run(initial)) return std::nullopt;
        initial_ = row_;
        return run(own) ? std::optional(row_) : std::nullopt;
    }

private:
    /// DW_CFA_*. The last three have an operand in their low bits.
    enum Instruction : std::uint8_t {
        nop,
        set_loc,
        advance_loc1,
        advance_loc2,
        advance_loc4,
        offset_extended,
        restore_extended,
        undefined,
        same_value,
        in_register,
        remember_state,
        restore_state,
        def_cfa,
        def_cfa_register,
        def_cfa_offset,
        def_cfa_expression,
        expression,
        offset_extended_sf,
        def_cfa_sf,
        def_cfa_offset_sf,
        val_offset,
        val_offset_sf,
        val_expression,
        negate_ra_state = 0x2d,
        args_size,
        advance_loc = 0x40,
        offset = 0x80,
        restore = 0xc0,
    };
    static constexpr std::uint8_t operand_bits = 0x3f;
    static constexpr std::size_t most_remembered = 64;

    bool run(TableReader& code) {
        while (code.has_more() && location_ <= address_) {
            if (!execute(code.byte(), code)) return false;
        }
        return !code.failed();
    }

    UnwindRule& rule_in(UnwindRow& row, std::uint64_t number) {
        if (number == common_.return_register) return row.return_address;
        if (number == machine::frame_pointer) return row.frame_pointer;
        return number == machine::base_register ? row.base_register : ignored_;
    }

    UnwindRule beside_frame(RuleKind kind, std::uint64_t units) const {
        return make_rule(kind, UnwindRule::frame_address, units * common_.data_unit);
    }

    void define_frame(std::uint64_t base, std::uint64_t distance) {
        frame_base_ = base;
        frame_offset_ = distance;
        row_.frame_address = make_rule(RuleKind::sum, base, distance);
    }

    bool execute(std::uint8_t instruction, TableReader& code) {
        const std::uint8_t operand = instruction & operand_bits;
        switch (instruction > operand_bits ? instruction - operand : instruction) {
        case nop:
        case negate_ra_state: break;
        case args_size: code.leb(); break;
        case set_loc: location_ = code.pointer(common_.address_encoding); break;
        case advance_loc: location_ += operand * common_.code_unit; break;
        case advance_loc1: location_ += code.byte() * common_.code_unit; break;
        case advance_loc2: location_ += code.fixed<std::uint16_t>() * common_.code_unit; break;
        case advance_loc4: location_ += code.fixed<std::uint32_t>() * common_.code_unit; break;
        case offset: rule_in(row_, operand) = beside_frame(RuleKind::slot, code.leb()); break;
        case restore: rule_in(row_, operand) = rule_in(initial_, operand); break;
        case def_cfa:
        case def_cfa_sf: {
            const std::uint64_t base = code.leb();
            define_frame(base, instruction == def_cfa ? code.leb() : code.leb(true) * common_.data_unit);
            break;
        }
        case def_cfa_register: define_frame(code.leb(), frame_offset_); break;
        case def_cfa_offset: define_frame(frame_base_, code.leb()); break;
        case def_cfa_offset_sf: define_frame(frame_base_, code.leb(true) * common_.data_unit); break;
        case def_cfa_expression:
            row_.frame_address = Expression(address_, false).reduce(code.take(code.leb()), false);
            break;
        case remember_state:
            remembered_.push_back({row_, frame_base_, frame_offset_});
            return remembered_.size() <= most_remembered;
        case restore_state:
            if (remembered_.empty()) return false;
            row_ = remembered_.back().row;
            frame_base_ = remembered_.back().frame_base;
            frame_offset_ = remembered_.back().frame_offset;
            remembered_.pop_back();
            break;
        default: return set_register(instruction, code.leb(), code);
        }
        return true;
    }

    bool set_register(std::uint8_t instruction, std::uint64_t number, TableReader& code) {
        UnwindRule& rule = rule_in(row_, number);
        switch (instruction) {
        case offset_extended: rule = beside_frame(RuleKind::slot, code.leb()); break;
        case offset_extended_sf: rule = beside_frame(RuleKind::slot, code.leb(true)); break;
        case val_offset: rule = beside_frame(RuleKind::sum, code.leb()); break;
        case val_offset_sf: rule = beside_frame(RuleKind::sum, code.leb(true)); break;
        case restore_extended: rule = rule_in(initial_, number); break;
        case undefined: rule = {RuleKind::undefined}; break;
        case same_value: rule = {}; break;
        case in_register: rule = make_rule(RuleKind::sum, code.leb(), 0); break;
        case expression:
        case val_expression:
            rule = Expression(address_, true).reduce(code.take(code.leb()), instruction == expression);
            break;
        default: return false;
        }
        return true;
    }

    struct State {
        UnwindRow row;
        std::uint64_t frame_base, frame_offset;
    };

    const CommonEntry& common_;
    std::uint64_t address_;
    std::uint64_t location_;
    UnwindRow row_;
    std::uint64_t frame_base_ = UINT64_MAX;  // these two outlast an expression
    std::uint64_t frame_offset_ = 0;
    UnwindRow initial_;
    UnwindRule ignored_;
    std::vector<State> remembered_;
};

/// The address of the FDE of the last function that starts at or before the address.
std::optional<std::uint64_t> search_table(Memory& memory, std::uint64_t table, std::uint64_t address) {
    TableReader header(memory, table, longest_entry);
    const std::uint8_t version = header.byte(), frames_encoding = header.byte(), count_encoding = header.byte();
    if (version != 1 || header.byte() != (from_table | signed_4)) return std::nullopt;
    header.pointer(frames_encoding);
    std::optional<std::uint64_t> found;
    for (std::uint64_t low = 0, high = header.pointer(count_encoding); low < high;) {
        const std::uint64_t middle = low + (high - low) / 2;
        using Line = std::array<std::int32_t, 2>;  // the function and its entry
        const std::optional<Line> line = memory.load<Line>(header.position() + middle * sizeof(Line));
        if (!line) return std::nullopt;
        if (table + (*line)[0] <= address) {
            found = table + (*line)[1];
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

}  // namespace

std::optional<UnwindRow> find_unwind_row(Memory& memory, std::uint64_t table, std::uint64_t address) {
    const std::optional<std::uint64_t> found = search_table(memory, table, address);
    if (!found) return std::nullopt;
    TableReader own = entry_at(memory, *found);
    const std::uint64_t origin = own.position();
    TableReader initial = entry_at(memory, origin - own.fixed<std::uint32_t>());
    CommonEntry common;
    if (!common.read(initial)) return std::nullopt;
    const std::uint64_t function = own.pointer(common.address_encoding);
    const std::uint64_t size = own.pointer(common.address_encoding & format_bits);
    if (address < function || address - function >= size) return std::nullopt;
    if (common.has_extra_data) own.take(own.leb());
    return RowBuilder(common, function, size, address).build(initial, own);
}

}  // namespace pmpi
