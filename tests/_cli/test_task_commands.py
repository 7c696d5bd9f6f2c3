import sys

import matplotlib.pyplot as plt
import pytest
from command_line import run

import neurogym_fast as ngym
from neurogym_fast._cli import main, task_commands

TASKS = """
from neurogym.envs.native.gonogo import GoNogo

class Plain(GoNogo):
    pass

class RarelyLogs(GoNogo):
    def __init__(self):
        super().__init__()
        self.log = []

    def _new_trial(self, **kwargs):
        if self.rng.rand() < 0.002:
            self.log.append(1)
        return super()._new_trial(**kwargs)

class Broken(GoNogo):
    def _new_trial(self, **kwargs):
        return 1 / 0
"""


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(task_commands, "install_as_neurogym", lambda: None)  # it would outlast the test
    (tmp_path / "mine.py").write_text(TASKS.replace("from neurogym.", "from neurogym_fast."))
    return lambda words: (main(words.split()), *capsys.readouterr())


def test_batches_of_a_collection_have_a_rule_input(command):
    status, out, _ = command("batches yang19 --batch-size 2 --seq-len 3e1 --batches 2")
    assert status == 0
    assert "(30, 2, 53) float32" in out and "(30, 2) int64" in out
    assert "engine   planned" in out and "batches  2 in" in out and "steps/s" in out


def test_arguments_reach_the_task(command):
    out = command("batches PerceptualDecisionMaking dim_ring=5 --batches 1 timing.delay=100")[1]
    assert "PerceptualDecisionMaking-v0" in out and "(100, 64, 6)" in out


def test_list_has_every_task_and_can_be_narrowed(command):
    assert {*ngym.all_envs(contrib=True, collections=True), "yang19"} <= set(command("list")[1].split())
    assert command("list yang19")[1].split() == ngym.get_collection("yang19")
    tagged = command("list --tag timing")[1].split()
    assert "ReadySetGo-v0" in tagged and "GoNogo-v0" not in tagged


def test_plot_writes_the_file_that_it_names(command, tmp_path):
    assert command("plot yang19.go --trials 1")[:2] == (0, "Wrote yang19.go-v0.png\n")
    assert (tmp_path / "yang19.go-v0.png").read_bytes().startswith(b"\x89PNG")


def test_plot_can_play_correctly_over_milliseconds(command, monkeypatch):
    figures = []
    monkeypatch.setattr("neurogym_fast.utils.plotting.finish", lambda figure, _: figures.append(figure))
    assert command("plot PerceptualDecisionMaking --trials 2 --play-correct --time-unit ms")[0] == 0
    scores = figures[0].axes[-1]
    assert scores.get_xlim() == (0, 4400) and scores.lines[0].get_ydata().tolist() == [1, 1]
    plt.close(figures[0])


def test_check_prints_the_findings_and_fails_if_there_are_any(command):
    status, out, err = command("check mine.py:Plain --trials 40 timing.stimulus=50")
    assert (status, err) == (1, "") and out.startswith(
        "mine.py:Plain: 2 findings.\nempty-period: Period 'stimulus'"
    )
    words = "check mine.py:Plain --trials 40 timing.stimulus=50 --ignore empty-period --latent ground_truth"
    assert command(words)[:2] == (0, "mine.py:Plain: no findings.\n")


def test_explain_finds_the_line_on_a_rare_path(command):
    status, out, _ = command("explain mine.py:RarelyLogs")
    assert status == 1 and "does not plan" in out and "mine.py, line 14" in out


def test_explain_prints_the_program_only_on_request_and_only_if_there_is_one(command):
    status, out, _ = command("explain mine.py:Plain --ir")
    program, verdict = out.split("\n\n")
    assert status == 0 and "# gonogo.py:" in program and program.endswith("return ob, gt")
    assert command("explain mine.py:Plain")[1] == verdict
    assert command("explain mine.py:RarelyLogs --ir") == command("explain mine.py:RarelyLogs")


def test_explain_follows_the_steps_of_a_task_that_has_no_batches(command):
    status, out, _ = command("explain Bandit --steps --ir")
    assert status == 0 and "def step(action):" in out and "# bandit.py:" in out
    assert out.endswith(command("explain Bandit")[1]) and "steps came from its own code" in out


def test_a_file_written_for_neurogym_runs_unchanged(tmp_path):
    (tmp_path / "mine.py").write_text(TASKS)
    result = run("explain mine.py:Plain", tmp_path)
    assert result.returncode == 0 and "mine.py:Plain plans" in result.stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("batches GoNoGo", "Did you mean 'GoNogo-v0'?"),
        ("batches yang91", "Did you mean 'yang19'?"),
        ("batches GoNogo foo=1", "'foo'"),
        ("batches GoNogo dt=0", "dt must be"),
        ("batches GoNogo --batch-size 0", "--batch-size: must be a whole number"),
        ("batches", "TASK"),
        ("bake GoNogo", "invalid choice"),
        ("explain absent.py:Task", "no file 'absent.py'"),
        ("explain mine.py", "Plain, RarelyLogs, Broken"),
        ("explain mine.py:Other", "no class 'Other'"),
        ("explain mine.py:Broken", "mine.py, line 19: ZeroDivisionError"),
        ("list yang19 dt=1", "unrecognized"),
        ("plot GoNogo --out a.gif", "use .png"),
        ("check GoNogo --ignore unpaid", "must be one of 'empty-period'"),
        ("check mine.py:Broken", "mine.py, line 19: ZeroDivisionError"),
        ("plot Bandit --play-correct", "the correct action is unknown"),
    ],
)
def test_an_error_is_one_line(command, words, message):
    status, out, err = command(words)
    assert (status, out) == (2, "")
    assert err.startswith("error: ") and err.count("\n") == 1 and message in err


def test_a_traceback_is_available_on_request(command):
    with pytest.raises(ZeroDivisionError):
        command("explain mine.py:Broken --traceback")
