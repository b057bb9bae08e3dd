from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from sweeplab.config.compose import Composer
from sweeplab.config.locations import config_groups
from sweeplab.config.overrides import plain, read_override
from sweeplab.terminal import printable

OPTIONS = [(group, option) for group, options in config_groups().items() for option in options]


@pytest.mark.parametrize(("group", "option"), OPTIONS)
def test_every_bundled_option_composes(group, option):
    composer = Composer(
        [read_override(f"{'+' * (group == 'experiment')}{group}={option}")], None, []
    )
    assert composer.choices()[group] == option
    assert composer.config().model["_target_"].startswith("sweeplab.models.")


@given(st.text("评论ab 1()[]{}~=,;:\\'&*", min_size=1).map(lambda middle: f"x{middle}.csv"))
def test_unquoted_paths_are_taken_as_typed(path):
    assert plain(read_override(f"data.path={path}").value()) == path


def test_a_users_file_wins_over_a_bundled_one(cli):
    Path("mine/optimizer").mkdir(parents=True)
    Path("mine/optimizer/adam.yaml").write_text("_target_: torch.optim.Adam\nlr: 0.5\n")
    out = cli("train", "--config-dir", "mine", "--cfg", "job", "--resolve", "embeddings=none")[1]
    config = yaml.safe_load(out)
    assert (config["optimizer"]["lr"], config["model"]["embedding_mode"]) == (0.5, "rand")


@pytest.mark.parametrize(
    ("words", "pairing"),
    [
        ([], ("TextCNN", "text")),
        (["model=cnn"], ("CNN", "image")),
        (["data=table"], ("DNN", "table")),
        (["data=mnist"], ("CNN", "image")),
    ],
)
def test_a_model_or_a_kind_of_data_alone_gives_a_working_pair(cli, words, pairing):
    config = yaml.safe_load(cli("sweep", "--cfg", "job", *words)[1])
    assert (config["model"]["_target_"].rpartition(".")[2], config["data"]["kind"]) == pairing


def test_credentials_and_control_codes_are_not_printed():
    text = "https://ann:p@ss@host/x?token=abc&page=2 \x1b[31m"
    assert printable(text) == "https://host/x?token=***&page=2 \\x1b[31m"
