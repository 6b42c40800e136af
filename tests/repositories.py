"""Git repositories for tests, cut off from the user's own configuration."""

import os
import subprocess

ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{
        f"GIT_{role}_{key}": value
        for role in ("AUTHOR", "COMMITTER")
        for key, value in (("NAME", "t"), ("EMAIL", "t@example.invalid"))
    },
}

CROP = "crop(Tensor x, int size=224) -> Tensor"
CHANGED = "crop(Tensor x, int size=256) -> Tensor"
PAD = "pad(Tensor x) -> Tensor"


def library(*schemas):
    return "TORCH_LIBRARY_FRAGMENT(demo, m) {\n" + "".join(f'  m.def("{schema}");\n' for schema in schemas) + "}\n"


class Checkout:
    def __init__(self, path, **environment):
        self.path = path
        self.extra = environment
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(("GIT_", "PRE_COMMIT"))}
        self.environment = {**inherited, **ENVIRONMENT, **environment}

    @classmethod
    def create(cls, path, **environment):
        path.mkdir(exist_ok=True)
        checkout = cls(path, **environment)
        checkout.git("init", "-q", "-b", "main")
        return checkout

    def run(self, *words):
        """The exit status, and all that it printed."""
        done = subprocess.run(
            list(map(str, words)), cwd=self.path, env=self.environment, capture_output=True, text=True
        )
        return done.returncode, done.stdout + done.stderr

    def git(self, *words):
        status, output = self.run("git", *words)
        assert status == 0, output
        return output

    def write(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text, encoding="utf-8")

    def stage(self, files):
        self.write(files)
        self.git("add", "-A")

    def commit(self, files):
        self.stage(files)
        self.git("commit", "-q", "--no-verify", "-m", "change")
