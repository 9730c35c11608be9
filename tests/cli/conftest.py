import pytest
from tiny_models import random_model, random_text

from minilrp.cli.main import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, console):
    """Runs a command in a fresh folder that holds model.h5 and article.txt, and gives its output and messages."""
    monkeypatch.chdir(tmp_path)
    random_model(pointer=True).save("model.h5")
    (tmp_path / "article.txt").write_text(random_text(30))

    def run(*arguments, code=0, model=("--model", "model.h5", "--max-words", "5")):
        found = main([arguments[0], "--device", "cpu", *model, *map(str, arguments[1:])])
        output = capsys.readouterr()
        assert found == code, output.err
        return output

    return run
