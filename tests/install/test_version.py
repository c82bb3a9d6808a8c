"""The release and the commit that --version gives."""

import re
import shutil
import subprocess

import pytest
from support.program import ROOT, installed


def git(folder, *words):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    return subprocess.check_output([installed("git"), "-C", folder, *identity, *words], text=True).strip()


def write_commit(source):
    """Runs the build's step, and gives the file that it writes."""
    output = source.parent / f"{source.name}.inc"
    subprocess.run(["cmake", f"-DOUTPUT={output}", "-P", source / "cmake" / "commit.cmake"], check=True)
    return output


@pytest.fixture
def clone(tmp_path):
    folder = tmp_path / "clone"
    (folder / "cmake").mkdir(parents=True)
    shutil.copy(ROOT / ".gitattributes", folder)
    # The source of this test may itself be an archive.
    script = re.sub(r'set\(commit ".*"\)', 'set(commit "$Format:%H$")', (ROOT / "cmake/commit.cmake").read_text())
    (folder / "cmake/commit.cmake").write_text(script)
    git(folder, "init", "--quiet")
    git(folder, "add", ".")
    git(folder, "commit", "--quiet", "--message", "First")
    git(folder, "tag", "--annotate", "v1", "--message", "A tag must not replace the commit")
    return folder


@pytest.mark.parametrize("flag", ["--version", "-V"])
def test_the_release_is_the_second_word_and_the_commit_follows(collbench, flag):
    commit = r" \(commit [0-9a-f]{12}(-dirty)?\)"
    assert re.fullmatch(rf"collbench \d+\.\d+\.\d+({commit}){'' if (ROOT / '.git').exists() else '?'}\n",
                        collbench(flag).stdout)


def test_the_v_flag_keeps_the_meaning_that_it_has_in_nccl_tests(collbench):
    outcome = collbench("nccl-tests", "all_reduce_perf", "-V", "8")
    assert outcome.code == 2 and "-V 8" in outcome.stderr


def test_the_commit_is_written_only_when_it_changes(clone):
    first = write_commit(clone)
    assert first.read_text() == f'"{git(clone, "rev-parse", "HEAD")[:12]}"\n'
    written = first.stat().st_mtime_ns
    assert write_commit(clone).stat().st_mtime_ns == written
    git(clone, "commit", "--quiet", "--allow-empty", "--message", "Second")
    (clone / ".gitattributes").write_text("")
    assert write_commit(clone).read_text() == f'"{git(clone, "rev-parse", "HEAD")[:12]}-dirty"\n'


def test_an_archive_that_git_made_knows_its_commit(clone, tmp_path):
    git(clone, "archive", "--output", tmp_path / "source.tar", "HEAD")
    shutil.unpack_archive(tmp_path / "source.tar", tmp_path / "unpacked")
    assert write_commit(tmp_path / "unpacked").read_text() == write_commit(clone).read_text()


def test_a_plain_copy_does_not_take_the_commit_of_a_repository_around_it(clone):
    shutil.copytree(clone / "cmake", clone / "copy" / "cmake")
    assert write_commit(clone / "copy").read_text() == '""\n'
