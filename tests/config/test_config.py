import copy
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from neurogym_fast.config import Config
from neurogym_fast.config.components import MonitorConfig, PlotFontConfig

SAMPLE = Path(__file__).parent / "data" / "version_1.toml"
TEXT = SAMPLE.read_text(encoding="utf-8")


@pytest.fixture
def read(tmp_path):
    def read(content, **settings):
        path = tmp_path / "config.toml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Config(path, **settings)

    return read


def test_defaults_are_neurogyms():
    dump = Config().model_dump()
    assert dump["env"] == {"name": "", "dt": 10}
    assert dump["agent"] == {
        "training": {"unit": "trial", "value": 100},
        "inference": {"unit": "step", "value": 10000},
    }
    assert dump["monitor"] == {
        "name": "",
        "trigger": "trial",
        "interval": 1000,
        "verbose": True,
        "save_dir": None,
        "plot": {"create": True, "step": 10, "title": "", "ext": "png"},
    }
    assert dump["plot"]["font"]["title"].get_size() == 12


@pytest.mark.filterwarnings("error")
def test_file_of_version_1_is_read():
    config = Config(SAMPLE)
    assert (config.config_file, config.local_dir, config.env.dt) == (SAMPLE, Path("output/müller"), 20)
    plot = {"step": 200, "ext": "pdf", "title": "GoNogo-v0"}
    assert config.monitor == MonitorConfig(trigger="step", interval=2500, verbose=False, plot=plot)
    assert config.plot.legend.bbox_to_anchor == (1.0, 0.5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_file_saved_on_windows_reads_the_same(read, encoding, newline):
    assert read(TEXT.replace("\n", newline).encode(encoding)) == read(TEXT)


@pytest.mark.parametrize("encoding", ["utf-16-be", "utf-32-be"])
def test_big_endian_file_reads_the_same(read, encoding):
    assert read(f"\ufeff{TEXT}".encode(encoding)) == read(TEXT)


@pytest.mark.parametrize(
    ("section", "key", "given", "kept"),
    [
        ("monitor", "interval", "1e3", 1000),
        ("monitor", "interval", 1e30, int(1e30)),
        ("monitor", "interval", np.float32(4), 4),
        ("monitor", "verbose", " No ", False),
        ("monitor", "verbose", np.int64(1), True),
        ("env", "dt", "20.0", 20),
        ("env", "dt", np.float32(0.5), 0.5),
    ],
)
def test_values_become_plain_python(section, key, given, kept):
    found = getattr(getattr(Config(**{section: {key: given}}), section), key)
    assert (found, type(found)) == (kept, type(kept))


@pytest.mark.parametrize("given", [[0, 1, 2, "3"], np.arange(4), range(4), map(float, "0123")])
def test_a_box_is_any_sequence_of_numbers(given):
    config = Config(plot={"legend": {"bbox_to_anchor": given}})
    assert config.plot.legend.bbox_to_anchor == (0.0, 1.0, 2.0, 3.0)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("format_version = 2", "format_version = 2"),
        (TEXT.encode("cp1252"), "Line 2 .* UTF-8"),
        (TEXT.encode("utf-16")[:-1], "Save the file as UTF-8"),
        (b"\0" * 8, r"not valid TOML.*\\x00"),
        (r'local_dir = "C:\Users\me"', "single quotes"),
        (r'local_dir = "C:\new\trials"', "local_dir .* Windows path"),
        ("[monitor]\ninterval =\xa05", "no-break space"),
        ("[monitor]\nverbose = True\n", "line 2.*lower case"),
        ("[monitor]\ninterval = 0", "monitor.interval .* not 0.*config.toml"),
        ("[monitor]\ninterval = 2.5", "monitor.interval"),
        ("[monitor]\ninterval = true", "monitor.interval"),
        ("[monitor]\ntrigger = 'trials'", "'trial' or 'step'"),
        ("monitor = 3", "table"),
        ("[env]\ndt = nan", "env.dt"),
        ("[plot.font]\ntitle = {sise = 3}", "plot.font.title"),
        ("root_dir = '/elsewhere'", "read-only"),
    ],
)
def test_bad_file_gets_an_error_that_names_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_unknown_key_is_named_and_kept(read):
    with pytest.warns(UserWarning, match="'monitor.intervall'.*Did you mean 'interval'"):
        config = read("[monitor]\nintervall = 5")
    assert (config.monitor.intervall, config.monitor.interval) == (5, 1000)
    with pytest.warns(UserWarning, match="Did you mean 'monitor.interval'"):
        read("interval = 5")


def test_missing_file_warns_and_gives_the_defaults(tmp_path):
    with pytest.warns(UserWarning, match="typo.toml.* does not exist"):
        assert Config(tmp_path / "typo.toml") == Config()


def test_keywords_beat_the_file_and_the_file_beats_the_environment(read, monkeypatch):
    for key, value in {"NAME": "env", "INTERVAL": "7", "VERBOSE": "no"}.items():
        monkeypatch.setenv(f"NGYM_MONITOR__{key}", value)
    monitor = read("[monitor]\nname = 'file'\ninterval = 8", monitor={"name": "keyword"}).monitor
    assert (monitor.name, monitor.interval, monitor.verbose) == ("keyword", 8, False)


def test_variables_in_text_are_expanded(read, monkeypatch):
    monkeypatch.setenv("SCRATCH", "big")
    assert read('local_dir = "${SCRATCH}/runs"').local_dir == Path("big/runs")


def test_assignments_are_checked_and_touch_one_config_only():
    config = Config()
    config.monitor.plot.step = "12"
    assert (config.monitor.plot.step, Config().monitor.plot.step) == (12, 10)
    with pytest.raises(ValueError, match="monitor.plot.step"):
        config.monitor.plot.step = -1


def test_config_survives_dumping_copying_and_pickling():
    config = Config(env={"name": "x"}, plot={"font": PlotFontConfig(label=5)})
    assert config.plot.font.label.get_size() == 5
    assert Config.model_validate(config.model_dump()) == config
    assert pickle.loads(pickle.dumps(config)) == copy.deepcopy(config) == config
    assert config.model_copy(update={"env": {"name": "y"}}).env.name == "y" != config.env.name


def test_import_creates_no_file_configures_no_logging_and_loads_nothing_heavy(tmp_path):
    code = (
        "import logging, sys, neurogym_fast.config, neurogym_fast.wrappers.monitor;"
        "print({'matplotlib', 'scipy', 'torch'} & set(sys.modules), logging.root.handlers)"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.strip() == "set() []", done.stderr
    assert not list(tmp_path.iterdir())


def test_only_a_config_loads_the_validator_and_nothing_loads_pydantics_models():
    code = """
import sys, neurogym_fast as ngym
from neurogym_fast.wrappers import Noise

ngym.Dataset(Noise(ngym.make("GoNogo-v0")), batch_size=2, seq_len=50)()
print("pydantic_core" in sys.modules)
ngym.Config()
print("pydantic_core" in sys.modules, "pydantic" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.split() == ["False", "True", "False"], done.stderr
