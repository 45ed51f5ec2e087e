import os
import pickle
import signal
import subprocess
import sys

import distributed
import pytest
from numpy.testing import assert_array_equal

from helpers import ROOT, SCALE

sys.path.append(str(ROOT / "samples/python"))
import dask_inference as sample


def python(code, **settings):
    return subprocess.run([sys.executable, "-c", code], check=True, timeout=120, stdout=subprocess.PIPE, **settings)


def test_a_forked_child_gets_errors():
    code = f"""
import clgraft, numpy as np, os, sys
x = np.ones(3, np.float32)
if os.fork() == 0:
    sys.exit(int(clgraft.Kernel({SCALE!r})(x, 7)[0]))
assert os.waitstatus_to_exitcode(os.wait()[1]) == 7

kernel = clgraft.Kernel({SCALE!r})
kernel(x, 1)
if os.fork() == 0:
    for use in (lambda: kernel(x, 1), lambda: kernel(x[:2], 1), clgraft.Engine, clgraft.devices):
        try:
            use()
        except clgraft.Error as error:
            print(error)
    clgraft.Topology().input("x", [1])
    sys.exit()
assert os.wait()[1] == 0
assert kernel(x, 2)[0] == 2
"""
    assert python(code).stdout.count(b"made by fork()") == 4


@pytest.mark.parametrize(
    "ending",
    [
        "work(); os._exit(0)",
        "work(); os.kill(os.getpid(), signal.SIGTERM)",
        "with multiprocessing.Pool(1) as pool: pool.apply(work)",
    ],
)
def test_one_run_fills_the_cache_however_the_process_ends(tmp_path, ending):
    code = f"""
import clgraft, multiprocessing, numpy as np, os, signal
def work():
    global engine, kernel, model
    engine, x, graph = clgraft.Engine(), np.ones(3, np.float32), clgraft.Topology()
    graph.add("softmax", "y", graph.input("x", [3]))
    kernel, model = clgraft.Kernel({SCALE!r}, engine=engine), clgraft.Model(graph, engine)
    kernel(x, 2), model(x=x)
    print(engine.cache_stats().compiles, flush=True)
{ending}
"""
    settings = {"env": {**os.environ, "CLGRAFT_CACHE_DIR": str(tmp_path)}, "stdout": subprocess.PIPE, "timeout": 120}
    compiles = [int(subprocess.run([sys.executable, "-c", code], check=False, **settings).stdout) for _ in range(2)]
    assert compiles == [2, 0]


def test_unpickling_needs_no_device(tmp_path):
    pickled = pickle.dumps(sample.make_model(tmp_path))
    code = "import pickle, sys; sys.stdout.buffer.write(pickle.dumps(pickle.load(sys.stdin.buffer)))"
    again = python(code, input=pickled, env={**os.environ, "CLGRAFT_DEVICE": "no such card"}).stdout
    assert pickle.loads(again).output_names == ["y"]


def predict_or_die(model, batch, mark):
    """The first call ends its worker."""
    if not mark.exists():
        mark.write_text(str(os.getpid()))
        os.kill(os.getpid(), signal.SIGKILL)
    return sample.predict(model, batch)


def cache_stats(model):
    return model.engine.cache_stats()


def test_dask_with_a_lost_worker(tmp_path):
    model, batches, mark = sample.make_model(tmp_path / "cache"), sample.make_batches(24), tmp_path / "lost"
    expected = [sample.predict(model, batch) for batch in batches]
    with sample.local_cluster() as cluster, distributed.Client(cluster) as client:
        before = set(client.run(os.getpid).values())
        futures = sample.submit(client, model, batches[:12])
        distributed.wait(futures)
        futures.append(client.submit(predict_or_die, model, batches[12], mark))
        futures += sample.submit(client, model, batches[13:])
        assert_array_equal(client.gather(futures), expected)

        client.wait_for_workers(2)
        assert int(mark.read_text()) in before - set(client.run(os.getpid).values())
        stats = client.run(cache_stats, model).values()
    assert all(item.compiles == 0 for item in stats) and any(item.hits > 0 for item in stats)


def test_the_dask_sample():
    printed = subprocess.run([sys.executable, sample.__file__], check=True, timeout=120, stdout=subprocess.PIPE).stdout
    assert sum(map(int, printed.split(b"[")[1].strip(b"]\n").split())) == 24 * 33


def test_a_locale_with_decimal_commas(tmp_path):
    subprocess.run(["localedef", "-i", "de_DE", "-f", "UTF-8", tmp_path / "de_DE.UTF-8"], check=True)
    (tmp_path / "k.cl").write_text(SCALE.replace(", float factor", "").replace("factor", "FACTOR * BIAS"))
    (tmp_path / "layers.xml").write_text("""<CustomLayer name="Scale" type="SimpleGPU" version="1">
        <Kernel entry="scale"><Source filename="k.cl"/><Define name="FACTOR" type="float" param="by"/>
          <Define name="BIAS" type="float" param="absent" default="0.5f"/></Kernel>
        <Buffers><Tensor arg-index="0" type="input" port-index="0"/><Tensor arg-index="1" type="output" port-index="0"/>
        </Buffers></CustomLayer>""")
    code = """
import clgraft, locale, numpy as np, onnx
model = onnx.parser.parse_model('''<ir_version: 9, opset_import: ["": 20, "my": 1]> g (float[2] x) => (float[2] y)
    { t = LeakyRelu<alpha = 0.25>(x) u = Neg(t) y = my.Scale<by = 1.5>(u) }''').SerializeToString()
locale.setlocale(locale.LC_ALL, "de_DE.UTF-8")
assert locale.localeconv()["decimal_point"] == ","
snippet = {"type": "elementwise", "expression": "x0 * 1.25 + shift", "parameters": {"shift": 0.125}}
graph = clgraft.load_onnx(model, custom_layers=["layers.xml"], replace={"Neg": snippet})
engine = clgraft.Engine(disk_cache=False)
y = clgraft.Model(clgraft.Topology.from_json(graph.to_json()), engine)(x=np.float32([-2, 3]))["y"]
assert y.tolist() == [-0.375, 2.90625], y
"""
    python(code, cwd=tmp_path, env={**os.environ, "LOCPATH": str(tmp_path)})
