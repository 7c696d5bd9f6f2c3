"""`install_as_neurogym`, and life beside the real NeuroGym. Each case needs a process of its own."""

import subprocess
import sys
import textwrap
from importlib.util import find_spec

import pytest

# It registers its task as NeuroGym does: through Gymnasium, unless a spec with that id exists.
MOCK = {
    "__init__.py": "from neurogym.envs.registration import make",
    "envs/__init__.py": "",
    "envs/registration.py": """
        import gymnasium
        make = gymnasium.make
        ID = "PerceptualDecisionMaking-v0"
        if not any(spec.id == ID for spec in gymnasium.registry.values()):
            gymnasium.register(ID, "neurogym.envs.task:Task", disable_env_checker=True)
    """,
    "envs/task.py": """
        import gymnasium
        class Task(gymnasium.Env):
            pass
    """,
}


def run(folder, code):
    """Run `code` with `folder` first on the path and warnings as errors, and return what it prints."""
    script = folder / "script.py"
    script.write_text(textwrap.dedent(code))
    done = subprocess.run([sys.executable, "-W", "error", script], capture_output=True, text=True, cwd=folder)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.fixture
def beside_neurogym(tmp_path):
    for name, text in MOCK.items():
        path = tmp_path / "neurogym" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
    return tmp_path


@pytest.mark.parametrize("order", ["neurogym, neurogym_fast", "neurogym_fast, neurogym"])
def test_each_package_makes_its_own_task_without_a_warning(beside_neurogym, order):
    code = f"""
        import gymnasium, {order}
        ID = "PerceptualDecisionMaking-v0"
        made = neurogym.make(ID), neurogym_fast.make(ID), gymnasium.make("neurogym_fast/" + ID)
        print(*(type(env.unwrapped).__module__.partition(".")[0] for env in made))
        print(gymnasium.spec("contrib.IBL-v0").namespace)
    """
    assert run(beside_neurogym, code) == ["neurogym", *["neurogym_fast"] * 3]


def test_install_gives_the_very_same_modules_under_the_other_name(beside_neurogym):
    code = """
        import importlib, pickle, neurogym_fast
        print(importlib.util.find_spec("neurogym").origin == neurogym_fast.__file__)
        neurogym_fast.install_as_neurogym()
        neurogym_fast.install_as_neurogym()
        import neurogym, neurogym.wrappers.block
        from neurogym.config.config import config
        from neurogym.envs.perceptualdecisionmaking import PerceptualDecisionMaking as Task
        same = [neurogym is neurogym_fast, neurogym.config.config is config]
        for path in ("core", "wrappers.block", "wrappers.noise", "utils.random", "envs.collections.yang19"):
            module = importlib.import_module("neurogym." + path)
            same.append(module is importlib.import_module("neurogym_fast." + path))
            same.append(module.__spec__.name.startswith("neurogym_fast."))
        place = "neurogym.envs.native.perceptualdecisionmaking:PerceptualDecisionMaking"
        neurogym.register(id="Theirs-v0", entry_point=place)
        same.append(type(pickle.loads(pickle.dumps(neurogym.make("Theirs-v0")))) is Task)
        print(all(same))
        try:
            import neurogym.envs.task
        except ModuleNotFoundError as error:
            print(error.name)
    """
    assert run(beside_neurogym, code) == ["False", "True", "neurogym.envs.task"]


def test_install_is_refused_once_neurogym_is_imported(beside_neurogym):
    code = """
        import sys, neurogym, neurogym_fast
        try:
            neurogym_fast.install_as_neurogym()
        except RuntimeError as error:
            print("already imported" in str(error), sys.modules["neurogym"] is neurogym)
    """
    assert run(beside_neurogym, code) == ["True", "True"]


def test_gym_is_gymnasium_when_the_old_one_is_absent(tmp_path):
    if find_spec("gym"):
        pytest.skip("the old gym is installed")
    code = """
        import gymnasium, neurogym_fast
        neurogym_fast.install_as_neurogym()
        import gym
        from gym.spaces import Box
        from gym.envs.classic_control.cartpole import CartPoleEnv
        print(gym is gymnasium, Box is gymnasium.spaces.Box, CartPoleEnv.__module__.partition(".")[0])
    """
    assert run(tmp_path, code) == ["True", "True", "gymnasium"]


def test_old_gym_is_left_alone(tmp_path):
    (tmp_path / "gym.py").write_text("AGE = 'old'")
    code = "import neurogym_fast; neurogym_fast.install_as_neurogym(); import gym; print(gym.AGE)"
    assert run(tmp_path, code) == ["old"]


def test_install_gives_specs_their_bare_ids(tmp_path):
    code = """
        import gymnasium, neurogym_fast
        ID = "yang19.go-v0"
        print(neurogym_fast.make(ID).spec.id)
        neurogym_fast.install_as_neurogym()
        import neurogym
        env = neurogym.make(ID)
        print(env.spec.id, gymnasium.make(ID).spec.id, gymnasium.make(env.spec).spec.id)
        print(neurogym.make_vec(ID).get_attr("spec")[0].id, neurogym.Dataset(ID).env.spec.id)
    """
    assert run(tmp_path, code) == ["neurogym_fast/yang19.go-v0", *["yang19.go-v0"] * 5]
