"""What a checkpoint says about reading and writing."""

import logging
from dataclasses import dataclass
from datetime import date
from typing import Any, NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from minilrp.errors import InputError
from minilrp.text.limits import MAX_SOURCE_TOKENS, MAX_SUMMARY_TOKENS

from ..decoding import Decoding
from .files import Files
from .pieces import Frame

INSTRUCTION = "Summarize this article in two or three sentences."
_ARTICLE = "\ue000"  # holds the article's place while a template is rendered
_RELATIVE_POSITIONS = 4096  # they have no end of their own, but attention's memory grows with the square
_DEFAULT_LENGTH = 200
_IGNORED = {"repetition_penalty": 1, "encoder_no_repeat_ngram_size": 0, "bad_words_ids": [], "suppress_tokens": []}
_FIXED_DATE = date(2025, 1, 1)  # for templates that state today's, so that results do not change overnight


@dataclass(frozen=True)
class Settings:
    decoding: Decoding
    opening: tuple[int, ...]  # what an encoder-decoder's decoder reads before its first choice
    ends: tuple[int, ...]
    max_source: int
    positions: int  # the longest sequence that a stack can take


def read_settings(files: Files, has_encoder: bool) -> Settings:
    """The settings for summarization win over those for generation, and these over the configuration's own."""
    config = files.config
    given = config | files.json("generation_config.json") | _summarization(config)
    given = {key: value for key, value in given.items() if value is not None}
    for key in (key for key, neutral in _IGNORED.items() if given.get(key, neutral) != neutral):
        logging.getLogger("minilrp").warning("%s asks for %s, which is not applied.", files.name, key)
    forced = [given["forced_bos_token_id"]] if "forced_bos_token_id" in given else []
    opening = (given["decoder_start_token_id"], *forced) if has_encoder else ()
    ends = given["eos_token_id"] if isinstance(given["eos_token_id"], list) else [given["eos_token_id"]]
    positions = min(config.get("max_position_embeddings", _RELATIVE_POSITIONS), MAX_SOURCE_TOKENS)

    # The checkpoint's lengths count the opening, and a decoder-only model's count its prompt.
    most, least = given.get("max_new_tokens", _DEFAULT_LENGTH), given.get("min_new_tokens", 1)
    if has_encoder and "max_length" in given and "max_new_tokens" not in given:
        most = given["max_length"] - len(opening) - ("forced_eos_token_id" in given)
    if has_encoder and "min_length" in given and "min_new_tokens" not in given:
        least = given["min_length"] - len(opening)
    most = min(most, MAX_SUMMARY_TOKENS, positions - len(opening) if has_encoder else positions // 2)
    decoding = Decoding(
        beam=given.get("num_beams", 1),
        min_words=min(max(least, 1), most),
        max_words=most,
        no_repeat=given.get("no_repeat_ngram_size", 0),
        length_penalty=given.get("length_penalty", 1.0),
    )
    trained_on = config.get("max_position_embeddings") or config.get("n_positions", 512)
    max_source = min(trained_on, positions) - (0 if has_encoder else most)
    return Settings(decoding, opening, tuple(ends), max_source, positions)


def read_frame(files: Files, has_encoder: bool, prompt: str | None) -> Frame:
    if not has_encoder:
        return _chat(files, INSTRUCTION if prompt is None else prompt)
    if prompt is None:  # BART's top-level "prefix" is a space that it was not trained with
        prompt = _summarization(files.config).get("prefix", "summarize:" * (files.config["model_type"] == "t5"))
    return Frame(prompt.strip() + " " * bool(prompt.strip()))


def _summarization(config: dict[str, Any]) -> dict[str, Any]:
    return (config.get("task_specific_params") or {}).get("summarization") or {}


def _chat(files: Files, instruction: str) -> Frame:
    """One message from the user: the instruction, an empty line and the article."""
    config, request = files.json("tokenizer_config.json"), f"{instruction}\n\n{_ARTICLE}".lstrip()
    template = files.text("chat_template.jinja") or config.get("chat_template")
    if isinstance(template, list):
        template = {each["name"]: each["template"] for each in template}["default"]
    if not template:
        return Frame(request.removesuffix(_ARTICLE), "\n\nSummary:")

    def refuse(message: str) -> NoReturn:
        raise TemplateError(message)

    tokens = {
        key: value["content"] if isinstance(value, dict) else value
        for key, value in config.items()
        if key.endswith("_token")
    }
    sandbox = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    sandbox.globals.update(raise_exception=refuse, strftime_now=_FIXED_DATE.strftime)
    try:
        messages = [{"role": "user", "content": request}]
        before, after = (
            sandbox.from_string(template)
            .render(messages=messages, add_generation_prompt=True, **tokens)
            .split(_ARTICLE)
        )
    except (TemplateError, OverflowError, ValueError) as error:
        raise InputError(f"{files.name}: its chat template cannot be rendered ({error})") from error
    return Frame(before, after, adds_special_tokens=False)
