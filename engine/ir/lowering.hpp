#pragma once

#include "ir/expression.hpp"
#include "ir/graph.hpp"

#include <clgraft/engine.hpp>
#include <clgraft/topology.hpp>

#include <functional>
#include <map>
#include <optional>
#include <set>

namespace clgraft::core {

class lowering;

/// Options, by the name of their choice.
using selection = std::map<std::string, std::string>;

/// From texts of the form "NAME=OPTION".
selection parse_selection(const std::vector<std::string>& assignments);

/// One of the two nodes that enclose the body of a loop. The runtime does their work.
///
/// The beginning takes the most turns, whether to start, the carried tensors, and all else that the body reads except
/// constants. It gives them to the body, with the turn's number and true for the first two. The end takes that number,
/// whether to go on, the next carried tensors, and tensors to keep. It gives the last carried ones, and the kept ones
/// of all turns along a new first axis.
struct loop_mark {
    bool is_end = false;
    size_t carried_count = 0;
    /// Of an end: the kept outputs after no turn.
    std::vector<layout> empty = {};
};

/// A u64 parameter of this name is set for each run. No two runs of a program get the same number.
inline constexpr std::string_view run_number_parameter = "clgraft_run";

/// A primitive as the engine sees it: the engine knows no kind, only how to ask for descriptors.
struct node : node_base {
    size_t output_count = 1;
    /// Set for an input of the graph.
    std::optional<layout> declared_input = {};
    /// Set for a user's kernel. Nodes may share it, so its id, its device and the names of its inputs are empty.
    std::shared_ptr<const custom_gpu_primitive> kernel = {};
    /// The scalars that the caller can change between runs.
    std::map<std::string, argument_kind> parameters = {};
    /// It takes inputs in any order and padding, and may give outputs in any order. Users still see them as dense and
    /// in logical order: nodes without this flag, and the graph's outputs, get a copy where they are not.
    bool free_layouts = false;
    /// It may be given `absent_value`. Other nodes are then left out, and their outputs are absent too.
    bool takes_absent = false;
    /// It may do more than give outputs, or give other outputs for the same inputs.
    bool has_effects = false;
    /// Its outputs may be shortened. The cuts that this takes can then be foreseen.
    bool decides_sizes = false;
    std::optional<loop_mark> loop = {};
    /// For a carried input: the axis along which it grows, if any.
    std::optional<size_t> growing_axis = {};
    /// By output: the order that it has as an output of the graph, if that is not the usual one.
    std::map<size_t, axis_order> output_orders = {};
    /// For any other node: a pure function of its fields, input layouts and device. It returns the node's outputs. With
    /// a builder that only infers, it needs no device and makes no kernel.
    std::function<value_list(lowering&, const value_list& inputs)> lower = {};
    /// The kind and attributes that `lower` was made from. Tuning tells nodes apart by them.
    std::shared_ptr<const primitive> description = {};
    /// What an imported model calls each output; empty where it has no name.
    std::vector<std::string> tensor_names = {};
    /// If set, gives those attributes in one spelling, without the ones that have their defaults. Stored results then
    /// find the node in any API, and in a release whose primitive has more attributes.
    std::map<std::string, attribute> (*own_attributes)(const primitive&) = nullptr;
};

/// Checks the data against its layout.
std::shared_ptr<const constant> make_constant(const layout& declared, const blob& values);

/// What holds for every node while a graph is lowered.
struct lowering_setup {
    /// None for inference.
    std::vector<device_info> devices;
    named_sizes dimensions;
    graph_defaults defaults;
    const operator_registry* operators = nullptr;
    /// By "NAME" or "NODE.NAME".
    selection choices = {};
    /// That of the dimensions, unless they are numbers.
    std::shared_ptr<core::trace> trace = {};
    /// If set, it is asked before each node is lowered, and may give what to pass to `lowering::prefer`.
    std::function<const selection*(const node&, const lowering&, const value_list& inputs)> advise = {};
    /// If set, it is asked for each user's kernel. The tensors of the type that it gives reach the kernel as f32.
    std::function<data_type(const kernel_call&, const device_info&)> type_to_widen = {};
    /// The inputs' values are expected to change, so a plan depends on them only where it must.
    bool is_segment = false;
    /// By device: the options that have been found to suit it.
    std::vector<selection> calibrations = {};
    /// As in program_options.
    data_type precision = data_type::unset;
};

/// One way to lower a node.
struct option {
    std::string name;
    bool usable = true;
};

/// Thrown where lowering needs the values of these graph inputs. It starts again with them as constants.
struct values_needed {
    std::vector<value_id> inputs;
};

/// Thrown where the host needs a value that the device works out. The graph then runs as segments.
struct cut_needed {
    /// What to report if no cut can help.
    error problem;
    /// The first node after the cut, by its index. The number of nodes stands for the graph's outputs.
    size_t node = 0;
    /// The places of those of its inputs that must come from an earlier segment, even if they are constant.
    std::vector<size_t> inputs = {};
};

/// Thrown where inference cannot tell the outputs of a node that may well be sound.
struct not_inferable {};

/// The most elements of an input whose values may specialise a plan.
inline constexpr int64_t max_specialising_count = 4096;

/// The most elements that are kept as expressions. Shapes and pads have fewer.
inline constexpr int64_t max_listed_count = 64;

/// Builds the graph. Each `add` infers and checks its outputs, and inserts the copies and reorders that it needs.
/// Without a device it only infers: tensors then have a type and a shape, and primitives stay whole.
class lowering {
public:
    lowering(graph& target, const lowering_setup& setup) : graph_(target), setup_(setup) { target.trace = setup.trace; }

    /// What is added from now on belongs to this node. `is_graph_output` has an entry for each of its outputs.
    void begin(const std::string& id, size_t device, std::vector<bool> is_graph_output);

    /// For the current node's choices, where the user has selected nothing. It may be null, and must outlive the node.
    void prefer(const selection* options) { preferred_ = options; }

    const lowering_setup& setup() const { return setup_; }
    size_t device_index() const { return device_; }
    const device_info& device() const { return setup_.devices[device_]; }
    bool only_infers() const { return setup_.devices.empty(); }

    tensor_layout layout_of(value_id id) const { return graph_.values[id].layout; }
    /// Without the padding that only makes it a part of another tensor.
    tensor_layout own_layout_of(value_id id) const;
    /// What `wanted` asks of the tensor: an unset type or shape is its own.
    tensor_layout requested(const layout& wanted, value_id source) const;
    /// An expression over the named dimensions and these inputs.
    dim evaluate(const expr& expression, const value_list& inputs) const;
    dim_list evaluate(const expr_list& expressions, const value_list& inputs) const;
    /// Expressions that `evaluate` turns back into these sizes, until the next node begins.
    expr_list quote(const dim_list& sizes);

    /// The number, for a size on which a rank depends.
    size_t as_rank(const dim& size) const;

    bool is_on_host(value_id id) const { return graph_.values[id].is_on_host(); }
    /// The elements, if the host has them and they are the same at all dimensions; otherwise null.
    constant_ptr constant_of(value_id id) const {
        return graph_.values[id].is_constant() ? graph_.values[id].data : nullptr;
    }
    /// The elements, if the host has them; otherwise null. The plan then depends on them.
    constant_ptr known(value_id id) const;
    /// The elements of a value that decides a shape or the like, which errors name as `what`. Inference gets null for
    /// what it cannot know. If the host lacks them, it reads the graph's inputs that they come from, or ends the
    /// segment. A few integers then become dimensions. Other inputs specialise the plan, which `may_specialise` prefers
    /// to a cut.
    constant_ptr require_known(value_id id, std::string_view what, bool may_specialise = true) const;
    /// Whether a tensor of one element is not zero. Nothing for inference, unless that holds at all sizes.
    std::optional<bool> require_condition(value_id id) const;
    /// The elements as dims, for a few whole numbers that the host has as numbers or expressions. It leaves no guard.
    std::optional<dim_list> listed_elements(value_id id) const;

    /// The first usable option, unless the user or tuning has selected another that is usable. The plan lists the
    /// choice.
    std::string choose(const std::string& name, const std::vector<option>& options);
    /// The option of this choice that calibration has found to suit the device. Empty if there is none.
    std::string calibrated(const std::string& name) const;
    /// As `choose`, for a choice whose best option is the same at every shape: a calibrated one is the default.
    std::string choose_for_device(const std::string& name, std::vector<option> options);
    /// Whether the user has selected this option for the current node.
    bool is_selected(const std::string& choice, const std::string& option) const;
    /// Refuses a selection of the user's whose choice or option no node has had.
    void check_selections() const;

    /// A tensor that no operation makes.
    value_id add_input(const tensor_layout& described, std::optional<size_t> growing_axis = {});
    value_id add(constant_ptr data);
    /// A dense tensor of the host's. It is worked out now, and again whenever a size that it depends on changes.
    value_id add(const tensor_layout& result, host_recipe recipe);
    /// The same, from its elements. The type must hold them.
    value_id add_elements(const tensor_layout& result, dim_list elements);
    /// The values of the graph's input with this index, as a tensor of the host's.
    value_id add_input_values(size_t index, const constant_ptr& data);
    /// For inference.
    void forget_rank(value_id id) { graph_.values[id].has_rank = false; }
    value_list add(typed_operator described, value_list inputs, const std::vector<tensor_layout>& outputs);
    value_list add(const custom_gpu_primitive& descriptor, value_list inputs);
    /// A kernel that is evaluated already, and may share a program with others: its file-scope names start with
    /// "unit_".
    value_list add_unit(kernel_call call, value_list inputs);
    value_list add(const custom_op& descriptor, value_list inputs);
    /// The result has no padding, and the order of the first input that has its shape and is not a constant.
    value_id add(const elementwise& descriptor, value_list inputs);
    value_id add(const elementwise& descriptor, value_list inputs, const axis_order& order,
                 const tensor_layout::margins& padding = {});
    /// A copy with another type, order or padding. Floats become integers by truncating and saturating, NaN as zero.
    value_id convert(value_id source, const tensor_layout& target);

    // These three copy only if the elements do not already lie as they must. Their results have no padding.
    /// The tensor in this order; by default, dense. An unset type is its own.
    value_id arrange(value_id source, const axis_order& order = {}, data_type type = data_type::unset);
    /// The same elements, in logical order, under another shape. The result may have any order.
    value_id reshape(value_id source, const dim_list& shape);
    /// Axis i of the result is axes[i] of the source. Each is named once.
    value_id permute(value_id source, const std::vector<int64_t>& axes);

    /// The part of this shape that starts at `first`, without a copy: the rest of the tensor becomes its padding.
    value_id window(value_id source, const dim_list& first, const dim_list& shape);

    /// The start of the tensor along an axis. `length` is one integer, which the device may work out. The result must
    /// be an output of the node, and nothing in the node may read it.
    value_id shorten(value_id source, size_t axis, value_id length);

    /// As `reshape` and `permute`, but a window stays one where it can.
    value_id reshape_part(value_id source, const dim_list& shape);
    value_id permute_part(value_id source, const std::vector<int64_t>& axes);

    /// Whether it is a carried input whose buffer has room for more along this axis, which is its outermost.
    bool grows_along(value_id id, size_t axis) const { return graph_.values[id].growing_axis == axis; }

    /// Says how a tensor comes about, for a reader that would rather work it out than wait for a launch. The views of
    /// the whole tensor have the same origin.
    void set_origin(value_id id, std::any origin) { origins_[id] = std::move(origin); }
    template <class Origin>
    std::optional<Origin> origin_of(value_id id) const {
        const auto known = origins_.find(id);
        const Origin* found = known != origins_.end() ? std::any_cast<Origin>(&known->second) : nullptr;
        return found != nullptr ? std::optional(*found) : std::nullopt;
    }

    /// What `make` gives, which is called only for the first node that asks with this name and source.
    value_id once(const std::string& name, value_id source, const std::function<value_id()>& make);

    /// The value itself if it is on the current device, else its one copy there.
    value_id on_device(value_id source);

private:
    using option_names = std::shared_ptr<const std::vector<std::string>>;

    /// What the user has selected for this choice of the current node, or null.
    const std::string* selected(const std::string& name) const;
    std::string choose_among(const std::string& name, option_names usable, const std::vector<option>& others);
    /// Leaves the descriptor with neither variants nor tunables, and returns the values of the latter.
    named_integers specialise(custom_gpu_primitive& kernel, const expression_scope& scope);
    void choose_local_size(kernel_call& call);
    value_list add_call(kernel_call call, value_list inputs);
    value_list add_operation(value_list inputs, const std::vector<tensor_layout>& outputs,
                             decltype(operation::body) body);
    value_id add_view(value_id source, const tensor_layout& described);
    value_id add_window(value_id source, const tensor_layout& described);
    /// Gives each output that starts from a shorter input a source that is its first bytes.
    void lengthen_sources(kernel_call& call, value_list& inputs);
    tensor_layout resolve_output(size_t index, const layout& declared, const expression_scope& scope) const;

    graph& graph_;
    const lowering_setup& setup_;
    std::map<std::pair<value_id, size_t>, value_id> copies_;
    /// By source, type and order.
    std::map<std::tuple<value_id, data_type, std::vector<int64_t>>, value_id> arranged_;
    std::map<std::pair<std::string, value_id>, value_id> made_once_;
    std::map<value_id, std::any> origins_;
    /// For each result of permute, its arguments.
    std::map<value_id, std::pair<value_id, std::vector<int64_t>>> permuted_;
    /// By global size and the largest group.
    std::map<std::pair<std::vector<int64_t>, int64_t>, option_names> local_sizes_;
    /// For each key of the setup's choices, the options of the nodes that it applies to, usable or not.
    std::map<std::string, std::set<std::string>> offered_;
    dim_list quoted_;
    const selection* preferred_ = nullptr;
    std::string id_;
    size_t device_ = 0;
    std::vector<bool> is_graph_output_;
};

/// Moves the descriptor's arguments and work sizes into the call, whose outputs are set, and evaluates its defines.
void evaluate_launch(kernel_call& call, const expression_scope& scope);

/// Gives the call f32 for each tensor and scalar of the narrow type.
void widen(kernel_call& call, data_type narrow);

/// Refuses a device that has no f64 arithmetic.
void require_doubles(const device_info& device);

/// The options of the choice "lws" for this global size.
std::vector<std::string> local_size_options(const std::vector<int64_t>& global, int64_t largest_group);

/// The name of the dimension that stands for an element of a listed input.
std::string element_name(size_t input, size_t element);

/// Nothing unless all are whole numbers that their type holds with their neighbours.
std::optional<dim_list> whole_elements(const constant& data);

/// Refuses a length that the tensor does not have.
void check_length(const dim& length, const dim& capacity);

/// "id", "id:1", "id:2" and so on.
std::string output_name(const std::string& id, size_t index);

} // namespace clgraft::core
