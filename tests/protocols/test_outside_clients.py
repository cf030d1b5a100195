"""Each script in `outside` checks that a real client gets what our own API gives."""

import json
import subprocess

import pytest

from tests.outside import SCRIPTS, outside_python


@pytest.mark.parametrize("script", sorted(SCRIPTS.glob("*.py")), ids=lambda script: script.stem)
def test_the_real_client_works(plain_api, words, numbers, amounts, script):
    alias = script.stem.replace("_", "-")
    plain_api.put(f"/v1/aliases/{alias}", json={"model_id": words["id"]}).raise_for_status()
    case = {"port": plain_api.port, "alias": alias}
    case |= {"words": words, "numbers": numbers, "amounts": amounts}
    result = subprocess.run(
        [*outside_python(), script], input=json.dumps(case), capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
