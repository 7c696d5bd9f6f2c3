from datetime import UTC, datetime

from neurogym_fast.utils.functions import ensure_dir, iso_timestamp


def test_ensure_dir_creates_parents_and_keeps_what_is_there(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (ensure_dir("a/b") / "kept").touch()
    assert ensure_dir("a/b") == tmp_path.resolve() / "a" / "b"
    assert (tmp_path / "a/b/kept").exists()


def test_ensure_dir_creates_the_folder_under_home_and_none_named_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    assert ensure_dir("~/runs").is_dir()
    assert [path.name for path in tmp_path.iterdir()] == ["home"]


def test_timestamp_is_the_time_in_utc():
    before = datetime.now(UTC).replace(microsecond=0)
    stamped = datetime.strptime(iso_timestamp(), "%Y-%m-%d_%H-%M-%S").replace(tzinfo=UTC)
    assert before <= stamped <= datetime.now(UTC)
