#include "steps.hpp"

namespace cli {
namespace {

using namespace clgraft;

bool is_sequence(const std::string& name, const layout& described) {
    return (name == "input_ids" || name == "position_ids" || name == "attention_mask") && described.rank() == 2 &&
           described.count() != 0 && (described.data_type == data_type::i64 || described.data_type == data_type::i32);
}

void write_integers(const memory& target, const std::vector<int64_t>& values) {
    if (target.get_layout().data_type == data_type::i64) return target.write(values);
    target.write(std::vector<int32_t>(values.begin(), values.end()));
}

std::vector<int64_t> read_integers(const memory& source) {
    if (source.get_layout().data_type == data_type::i64) return source.read<int64_t>();
    const std::vector<int32_t> narrow = source.read<int32_t>();
    return {narrow.begin(), narrow.end()};
}

} // namespace

stepper::stepper(engine owner, const std::map<std::string, memory>& inputs) : owner_(std::move(owner)) {
    for (const auto& [name, input] : inputs) {
        const layout described = input.get_layout();
        if (!is_sequence(name, described)) continue;
        const std::vector<int64_t> values = read_integers(input);
        sequence& added = sequences_[name] = {described.data_type, {}};
        for (auto row = values.begin(); row != values.end(); row += described.dims()[1])
            added.rows.emplace_back(row, row + described.dims()[1]);
    }
}

void stepper::advance(network& net) {
    for (auto& [name, item] : sequences_) {
        std::vector<int64_t> values;
        for (std::vector<int64_t>& row : item.rows) {
            if (name == "attention_mask") row.push_back(1);
            if (name != "attention_mask") row = {row.back() + (name == "position_ids" ? 1 : 0)};
            values.insert(values.end(), row.begin(), row.end());
        }
        const memory input = memory::allocate(owner_, {item.type, {item.rows.size(), item.rows.front().size()}});
        write_integers(input, values);
        net.set_input_data(name, input);
    }
}

void fill_sequence(const std::string& name, const memory& input) {
    const layout described = input.get_layout();
    if (!is_sequence(name, described) || name == "input_ids") return;
    std::vector<int64_t> values;
    for (int64_t i = 0; i < described.count(); ++i)
        values.push_back(name == "position_ids" ? i % described.dims()[1] : 1);
    write_integers(input, values);
}

} // namespace cli
