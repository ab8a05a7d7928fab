import json
from types import SimpleNamespace

import pytest

from tensorplan_app.cli.main import main


@pytest.fixture
def run(capsys, monkeypatch):
    for screen in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(screen, raising=False)

    def run_command(*arguments):
        with pytest.raises(SystemExit) as ending:
            main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        parsed = json.loads(out) if "--json" in arguments and out else None
        return SimpleNamespace(status=ending.value.code, out=out, err=err, json=parsed)

    return run_command
