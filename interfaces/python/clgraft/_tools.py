"""Checked runs, profiles, plans and tuning. Each copies its inputs, so a faulty kernel cannot change the caller's."""

import json
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from ctypes import POINTER, byref, c_size_t
from typing import Any

from . import _structs
from ._library import check, decode, lib, text_from, texts
from ._network import Network, Parameters, Program
from .reports import CheckEntry, CheckKind, CheckReport, Plan, ProfileEntry, TuningProgress

Inputs = Mapping[str, object]

_TEXT, _DOT = 0, 1


def joined(inputs: Inputs | None, named: Inputs) -> Inputs:
    if inputs is None:
        return named
    if not isinstance(inputs, Mapping):
        raise TypeError("give inputs by name, as in model(x=array) or model({'x': array})")
    return {**inputs, **named}


def loaded(program: Program, inputs: Inputs, parameters: Parameters, profiling: bool = False) -> Network:
    network = Network(program, profiling)
    network.set_parameters(parameters)
    for name, array in program.arrays(inputs).items():
        network.stage(program, name, array)
    return network


def checked_run(program: Program, inputs: Inputs, parameters: Parameters) -> CheckReport:
    network = loaded(program, inputs, parameters)
    network.execute()
    first, count = POINTER(POINTER(_structs.CheckEntry))(), c_size_t()
    check(lib.clgraft_network_get_check_report(network.handle, byref(first), byref(count)))
    report = CheckReport([], [])
    for item in _structs.items(first, count.value):
        entry = CheckEntry(
            kind=CheckKind(item.kind),
            message=decode(item.message),
            node=decode(item.node),
            argument=item.argument,
            parameter=decode(item.parameter),
            tensor=decode(item.tensor),
            offset=item.offset,
            index=tuple(item.index[: item.rank]),
            count=item.count,
            file=decode(item.file),
            line=item.line,
        )
        (report.findings if item.is_finding else report.notices).append(entry)
    return report


def profile(program: Program, inputs: Inputs, parameters: Parameters) -> list[ProfileEntry]:
    network = loaded(program, inputs, parameters, profiling=True)
    # A driver may compile at the first launch.
    network.execute()
    done = network.execute()
    first, count = POINTER(POINTER(_structs.ProfileEntry))(), c_size_t()
    check(lib.clgraft_event_get_profile(done, byref(first), byref(count)))
    return [
        ProfileEntry(decode(item.node), decode(item.device), item.stream, item.start_ns, item.end_ns)
        for item in _structs.items(first, count.value)
    ]


def plan(program: Program, inputs: Inputs, parameters: Parameters) -> Plan:
    network = loaded(program, inputs, {}) if inputs else Network(program)
    network.set_parameters(parameters)
    return Plan(*(text_from(lib.clgraft_network_describe_plan, network.handle, form) for form in (_TEXT, _DOT)))


def tune(
    program: Program,
    inputs: Inputs,
    parameters: Parameters,
    options: _structs.TuningOptions,
    nodes: Sequence[str],
    on_progress: Callable[[TuningProgress], object] | None,
) -> dict[str, Any]:
    raised: list[BaseException] = []

    def report(_: object, given: Any) -> int:
        try:
            now = given.contents
            counts = now.nodes_done, now.node_count, now.candidates
            if on_progress:
                on_progress(TuningProgress(now.seconds, decode(now.node), *counts, now.default_ms, now.best_ms))
        except BaseException as cause:
            raised.append(cause)
        return len(raised)

    network = loaded(program, inputs, parameters)
    options.nodes, options.node_count = texts(nodes), len(nodes)
    options.on_progress = _structs.TuningCallback(report)
    # ctypes would swallow a KeyboardInterrupt that came as the callback began, and only the main thread gets those.
    with ThreadPoolExecutor(1) as pool:
        search = pool.submit(text_from, lib.clgraft_network_tune, network.handle, byref(options))
        try:
            text = search.result()
        except BaseException as cause:
            raised.append(cause)
    if raised:
        raise raised[0]
    result: dict[str, Any] = json.loads(text)
    return result
