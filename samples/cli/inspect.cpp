// The commands plan, devices, cache and primitives.
#include "loaded_model.hpp"
#include "read_files.hpp"

namespace cli {

using namespace clgraft;

exit_code plan(const options& given) {
    const console out(given.json || given.dot || given.lowered);
    network net = loaded_model(given, true).make_network();
    if (!given.lowered_file.empty()) {
        refuse_replacing(given.lowered_file);
        net.lowered().save(given.lowered_file);
        if (given.json) out.report({{"file", given.lowered_file}}, "");
    } else if (given.lowered) {
        out.print(net.lowered().to_json());
    } else if (given.json) {
        out.print(net.describe_plan(plan_format::json) + '\n');
    } else {
        out.print(net.describe_plan(given.dot ? plan_format::dot : plan_format::text));
    }
    return success;
}

json describe_device(const device_info& device) {
    return {{"index", device.index},
            {"name", device.name},
            {"local_memory_bytes", device.local_memory_bytes},
            {"max_buffer_bytes", device.max_buffer_bytes},
            {"max_work_group_size", device.max_work_group_size},
            {"shares_host_memory", device.shares_host_memory},
            {"supports_f16", device.supports_f16},
            {"supports_bf16", device.supports_bf16},
            {"supports_f64", device.supports_f64},
            {"supports_images", device.supports_images},
            {"supports_sub_groups", device.supports_sub_groups},
            {"sub_group_size", device.sub_group_size},
            {"float_vector_width", device.float_vector_width},
            {"half_vector_width", device.half_vector_width},
            {"byte_vector_width", device.byte_vector_width},
            {"dot_product_width", device.dot_product_width},
            {"type", to_string(device.type)},
            {"backend", to_string(device.backend)},
            {"platform", device.platform},
            {"driver_version", device.driver_version},
            {"compute_units", device.compute_units},
            {"global_memory_bytes", device.global_memory_bytes}};
}

exit_code devices(const options& given) {
    if (given.tests_device) return test_device(given);
    const console out(given.json);
    const std::vector<device_info> all = list_devices();
    std::optional<size_t> chosen;
    try {
        chosen = engine(engine_config{.disk_cache = false}).device().index;
    } catch (const error& failure) {
        notice(std::string("there is no default device: ") + failure.what());
    }
    json report;
    std::string text;
    for (const device_info& device : all) {
        report["devices"].emplace_back(describe_device(device))["default"] = chosen == device.index;
        text += fmt::format("{}: {}{}\n   {}, {}, {} compute units, {}; {}, driver {}\n", device.index, device.name,
                            chosen == device.index ? " (default)" : "", to_string(device.type),
                            to_string(device.backend), device.compute_units, readable_bytes(device.global_memory_bytes),
                            device.platform, device.driver_version);
    }
    out.report(report, text);
    return success;
}

exit_code cache(const options& given) {
    const console out(given.json);
    if (given.cache_action == "clear") clear_cache();
    const json report = json::parse(describe_cache());
    out.report(report, fmt::format("{}: {} entries, {} of {}\n", report["dir"].get<std::string>(),
                                   report["entries"].get<size_t>(), readable_bytes(report["bytes"]),
                                   readable_bytes(report["limit_bytes"])));
    return success;
}

exit_code primitives(const options& /*given*/) {
    console(false).print(describe_primitives());
    return success;
}

} // namespace cli
