"""What all commands have in common: help, errors, streams and start-up."""

import errno
import json
import os
import pkgutil
import signal
import subprocess
import sys

import pytest

from schemachk.cli import commands
from tests.support import FIXTURES, ROOT

COMMANDS = [module.name for module in pkgutil.iter_modules(commands.__path__)]
PROGRAM = [sys.executable, "-m", "schemachk"]
BIG_DIFF = [*PROGRAM, "diff", "torch@1.13", "torch@2.13", "--verbose"]
MODEL = FIXTURES / "lite/attention.ptl"

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and signals")


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_an_example(command, cli, capsys):
    with pytest.raises(SystemExit):
        cli(command, "--help")
    assert f"\n  schemachk {command} " in capsys.readouterr().out.partition("example")[2]


def test_version_names_the_bundled_releases(cli, capsys):
    with pytest.raises(SystemExit):
        cli("--version")
    first, torch, executorch = capsys.readouterr().out.splitlines()
    assert first.startswith("schemachk ") and "2.5.1, 2.6.0" in torch and "1.4.1" in executorch


def test_bash_completes_commands_and_flags(cli):
    def completed(*words):
        ask = f"COMP_WORDS=({' '.join(words)}); COMP_CWORD={len(words) - 1}; _shtab_schemachk; echo ${{COMPREPLY[@]}}"
        return subprocess.check_output(["bash", "-c", cli("completion", "bash").out + ask], text=True).split()

    assert completed("schemachk", "hi") == ["history"]
    assert completed("schemachk", "check", "--bu") == ["--built-with"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        ("", "has no operators"),
        ("# only a comment\n", "has no operators"),
        (b"# caf\xe9", "ops.txt:1: error: is not UTF-8 or UTF-16 text"),
        ("#\n\n".encode("utf-16") + b"a", "ops.txt:3: error: is not UTF-8 or UTF-16 text"),
        (b"\x28\0\0\0PTMF", "is not UTF-8 or UTF-16 text"),
        (b"PK\x03\x04\0\0", "is a binary file"),
        ("{", "is not valid JSON"),
    ],
)
def test_a_source_that_cannot_be_read_is_one_line(cli, write, tmp_path, content, cause):
    path = tmp_path / "ops.txt" if content is None else write("ops.txt", content)
    for words in (("diff", path, "torch@2.5"), ("diff", "torch@2.5", path), ("check", MODEL, "--runtime", path)):
        message = cli(*words).refusal()
        assert str(path) in message and cause in message


@pytest.mark.parametrize("words", [(), ("dif",), ("diff", "a"), ("check", MODEL, "--format", "xml")])
def test_wrong_usage_is_one_line(cli, words):
    assert "--help" in cli(*words).refusal()


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", " \t\n\n# a note\n").replace("demo", "\tdemo"),
        lambda text: text.replace(", ", ",\t").rstrip(),
        lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-le"),
        lambda text: ("\ufeff" + text).encode("utf-16-be"),
    ],
    ids=["byte-order-mark", "crlf", "blank", "tabs", "powershell", "utf-16-be"],
)
def test_a_list_is_read_however_it_was_saved(cli, write, saved):
    clean = FIXTURES / "rules/default-changed/old.txt"
    other = write("my ops é/liste ü.txt", saved(clean.read_text()))
    assert cli("snapshot", other).out == cli("snapshot", clean).out


def test_a_snapshot_and_a_configuration_can_be_utf_16(cli, write):
    old, new = write("old.txt", "demo::f(int a=1) -> ()"), write("new.txt", "demo::f(int a=2) -> ()")
    snapshot = write("old.json", cli("snapshot", old).out.encode("utf-16"))
    configuration = write("schemachk.toml", 'rules = { default-changed = "info" }'.encode("utf-16"))
    (finding,) = cli("diff", snapshot, new, "--config", configuration, "--format", "json").json["findings"]
    assert (finding["rule"], finding["severity"]) == ("default-changed", "info")


@pytest.mark.parametrize("format", ["text", "github", "junit", "markdown"])
def test_a_users_text_cannot_control_a_terminal_or_a_report(cli, write, monkeypatch, format):
    monkeypatch.setenv("FORCE_COLOR", "1")
    default = r'"[/bold]\033]0;x\007\n::error::x<b>]]>"'
    old = write("old.txt", 'm::f(str a="") -> ()')
    out = cli("diff", old, write("new\x1b[5m.txt", f"m::f(str a={default}) -> ()"), "--format", format).out
    assert "default-changed" in out and "\x1b]" not in out and "\x1b[5m" not in out and "\n::error::x" not in out
    assert format != "text" or "[/bold]" in out


@pytest.mark.parametrize("words", [("diff", "torch@2.12", "torch@2.13"), ("check", str(MODEL))], ids=["diff", "check"])
def test_a_json_run_imports_no_heavy_library(words):
    script = "import sys; from schemachk.cli.main import main; main(sys.argv[1:]); print(*sys.modules, file=sys.stderr)"
    run = subprocess.run([sys.executable, "-c", script, *words, "--format", "json"], cwd=ROOT, capture_output=True)
    assert json.loads(run.stdout)["format_version"] == 1
    assert not {b"rich", b"yaml", b"torch", b"lark", b"execnet", b"elftools"} & set(run.stderr.split())


@linux_only
def test_a_closed_pipe_is_quiet():
    process = subprocess.Popen(BIG_DIFF, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 1)


@linux_only
def test_a_full_disk_is_an_error():
    with open("/dev/full", "w") as full:
        run = subprocess.run(BIG_DIFF, cwd=ROOT, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (run.returncode, run.stderr) == (2, "error: cannot write to standard output: no space left on device\n")


@pytest.mark.parametrize(
    "failure", [OSError(errno.ENOSPC, "No space"), OSError(errno.EROFS, "Read-only"), KeyboardInterrupt]
)
def test_a_failed_write_leaves_the_old_file_and_no_other(cli, write, tmp_path, monkeypatch, failure):
    def fail(_):
        raise failure

    path = write("runtime.json", "before")
    monkeypatch.setattr(os, "fsync", fail)
    assert cli("snapshot", "executorch@1.4", "-o", path).status == (130 if failure is KeyboardInterrupt else 2)
    assert (path.read_text(), os.listdir(tmp_path)) == ("before", ["runtime.json"])


@linux_only
def test_ctrl_c_leaves_no_worker(write, tmp_path):
    os.mkfifo(tmp_path / "pid")
    slow = write(
        "slow.py", f"import os, time\nopen({str(tmp_path / 'pid')!r}, 'w').write(str(os.getpid()))\ntime.sleep(99)"
    )
    words = ["snapshot", "torch@installed", "--import", slow, "-o", tmp_path / "runtime.json"]
    process = subprocess.Popen(
        [*PROGRAM, *words],
        cwd=ROOT,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
    )
    worker = int((tmp_path / "pid").read_text())
    process.send_signal(signal.SIGINT)
    assert (process.stderr.read(), process.wait()) == (b"", 130)
    assert not os.path.exists(f"/proc/{worker}/cwd") and not (tmp_path / "runtime.json").exists()


def test_the_torch_free_commands_need_nothing_of_posix():
    script = """
import os, sys
for name in ("fcntl", "resource", "termios", "pwd", "grp"):
    sys.modules[name] = None
for name in ("fork", "killpg", "setsid", "getuid", "pread", "mkfifo", "sched_getaffinity", "O_NONBLOCK"):
    vars(os).pop(name, None)
from schemachk.cli.main import main
jobs = ["diff fixtures/demo/released.txt fixtures/demo", "check fixtures/models fixtures/lite", "lint fixtures/demo"]
print([main(job.split()) for job in [*jobs, "history add", "explain"]], file=sys.stderr)
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert run.stderr == "[1, 1, 0, 0, 0]\n"
