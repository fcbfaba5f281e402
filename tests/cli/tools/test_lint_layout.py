"""tests/tools/lint-layout, on small trees that each break one rule."""

import subprocess

import pytest

from harness import ROOT

FOLDERS = ["low/inner", "low", "high"]
SOUND = {
    "low/inner/a.h": "#pragma once\nstruct a { int x; };\n",
    "low/b.h": '#pragma once\n#include "low/inner/a.h"\n',
    "high/c.h": '#pragma once\n#include "low/b.h"\n',
    "tests/unit/d.c": '#include "high/c.h"\n#include "tests/support/d.h"\n',
    "build/obj/e.c": "",
}


def lint(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    argv = [ROOT / "tests/tools/lint-layout", *FOLDERS]
    return subprocess.run(argv, cwd=root, capture_output=True, text=True, check=False)


def test_a_sound_tree_passes(tmp_path):
    result = lint(tmp_path, SOUND)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("low/x.c", '\n#include "high/c.h"\n', "low/x.c:2: high/ comes after low/"),
        ("low/inner/x.c", '#include "low/b.h"\n', "x.c:1: low/ comes after low/inner/"),
        ("low/x.c", '#include "../high/c.h"\n', "x.c:1: ../high/c.h is in no folder"),
        ("low/x.c", '#include "tests/x.h"\n', "x.c:1: tests/x.h is in no folder"),
        ("other/x.c", "", "other/: this folder is not in folders.mk"),
        ("high/inner/x.h", "", "high/inner/: this folder is not in folders.mk"),
        ("low/x.h", "struct a { long y; };\n", "redefinition of"),
    ],
)
def test_a_fault_is_named(tmp_path, name, text, complaint):
    result = lint(tmp_path, {**SOUND, name: text})
    assert result.returncode == 1
    assert complaint in result.stderr
