"""scripts/gpu-check, on the stand-in libraries."""

import subprocess

from support.program import BUILD, ROOT, environment


def test_gpu_check_passes_and_says_that_it_ran_on_stand_ins(tmp_path):
    checked = subprocess.run(
        [ROOT / "scripts" / "gpu-check", "--logs", tmp_path, BUILD], text=True, capture_output=True,
        env=environment("nccl", STANDIN_DEVICES=1), timeout=300,
    )
    assert checked.returncode == 0, checked.stdout + checked.stderr
    assert "nothing ran on a GPU" in checked.stdout and "PASSED: all 30" in checked.stdout


def test_gpu_check_says_when_there_is_no_gpu():
    checked = subprocess.run([ROOT / "scripts" / "gpu-check", BUILD], text=True, capture_output=True,
                             env=environment("nccl", STANDIN_DEVICES=0), timeout=300)
    assert checked.returncode == 5 and "no GPU is visible" in checked.stderr
