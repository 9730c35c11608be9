"""Each contender gives a function for each work that it can do. minilrp starts from text, and the peers from ids."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import minilrp

from .job import BEAMS, WRITTEN, Job

Works = Iterator[tuple[str, Callable[[], Any]]]


def ours(job: Job, works: list[str]) -> Works:
    model, words = minilrp.load(job.model, "cpu"), job.mapped["words"]

    def maps(method: str) -> Any:
        given = job.articles[0], job.mapped["text"], method, job.max_source
        explanation = minilrp.explain(model, *given, words=words, support=False)
        return explanation.ledger if method == "lrp" else explanation.relevance[words]

    def write(beam: int) -> list[str]:
        options = {"beam": beam, "min_words": WRITTEN, "max_words": WRITTEN, "block_trigrams": bool(job.no_repeat)}
        batches = ([job.articles[n] for n in batch] for batch in job.batches)
        return [text for batch in batches for text in model.summarize(batch, max_source=job.max_source, **options)]

    yield from ((method, partial(maps, method)) for method in ("lrp", "attnlrp"))
    yield from ((work, partial(write, beam)) for work, beam in BEAMS.items())
    yield "score", lambda: [each.sum() for each in model.score(job.articles, job.summaries, max_source=job.max_source)]


def ctranslate2(job: Job, works: list[str]) -> Works:
    if not {*BEAMS, "score"} & set(works):
        return
    import ctranslate2
    from transformers import AutoTokenizer

    from minilrp.kernels.cpu import threads

    tokenizer, forced = AutoTokenizer.from_pretrained(job.model), job.opening[1:]
    with tempfile.TemporaryDirectory() as folder:
        ctranslate2.converters.TransformersConverter(job.model).convert(folder, force=True)
        kind = ctranslate2.Translator if job.opening else ctranslate2.Generator
        model = kind(folder, compute_type="float32", intra_threads=threads())
    spell = tokenizer.convert_ids_to_tokens
    sources, targets = list(map(spell, job.sources)), [spell(forced + ids) for ids in job.targets]

    def write_batch(batch: list[list[str]], beam: int) -> list[list[int]]:
        if not job.opening:
            limits = {"min_length": WRITTEN, "max_length": WRITTEN, "include_prompt_in_result": False}
            return [each.sequences_ids[0] for each in model.generate_batch(batch, beam_size=beam, **limits)]
        length, prefixes = WRITTEN + len(forced), [spell(forced)] * len(batch) if forced else None
        limits = {"min_decoding_length": length, "max_decoding_length": length, "no_repeat_ngram_size": job.no_repeat}
        found = model.translate_batch(batch, prefixes, beam_size=beam, **limits)
        return [tokenizer.convert_tokens_to_ids(each.hypotheses[0][len(forced) :]) for each in found]

    def write(beam: int) -> list[list[int]]:
        return [ids for batch in job.batches for ids in write_batch([sources[n] for n in batch], beam)]

    def score() -> list[float]:
        if job.opening:
            return [sum(each.log_probs[len(forced) : -1]) for each in model.score_batch(sources, targets)]
        found = model.score_batch([a + b for a, b in zip(sources, targets, strict=True)], max_input_length=0)
        return [sum(each.log_probs[-len(ids) :]) for each, ids in zip(found, targets, strict=True)]

    yield from ((work, partial(write, beam)) for work, beam in BEAMS.items())
    yield "score", score


def pytorch(job: Job, works: list[str]) -> Works:
    """AttnLRP as a modified gradient, and `transformers` for the rest.

    Its `generate` is timed only on a decoder-only model: on the others it is far behind CTranslate2.
    """
    import torch
    import transformers

    from ..peers.maps import attnlrp, load_oracle

    if "attnlrp" in works:
        oracle, mapped = load_oracle(job.model), job.mapped
        owners = np.arange(max(mapped["owners"]) + 1) == np.array(mapped["owners"])[:, None]
        yield "attnlrp", lambda: attnlrp(oracle, job.sources[0], job.opening, mapped["ids"], mapped["tokens"]) @ owners
    if not {*BEAMS, "score"} & set(works):
        return
    kind = transformers.AutoModelForSeq2SeqLM if job.opening else transformers.AutoModelForCausalLM
    model = kind.from_pretrained(job.model, dtype=torch.float32).eval()

    def padded(rows: list[list[int]], side: str) -> dict[str, Any]:
        pad = partial(torch.nn.utils.rnn.pad_sequence, batch_first=True, padding_side=side)
        mask = pad([torch.ones(len(row), dtype=torch.long) for row in rows])
        return {"input_ids": pad(list(map(torch.tensor, rows))), "attention_mask": mask}

    def write(beam: int) -> list[list[int]]:
        batches = (padded([job.sources[n] for n in batch], "left") for batch in job.batches)
        limits = {"min_new_tokens": WRITTEN, "max_new_tokens": WRITTEN, "num_beams": beam, "do_sample": False}
        return [ids for batch in batches for ids in model.generate(**batch, **limits)[:, -WRITTEN:].tolist()]

    @torch.no_grad()
    def score() -> list[float]:
        if job.opening:
            read = padded([job.opening + ids[:-1] for ids in job.targets], "right")["input_ids"]
            logits = model(**padded(job.sources, "right"), decoder_input_ids=read, use_cache=False).logits
            rows = (row[len(job.opening) - 1 :][: len(ids)] for row, ids in zip(logits, job.targets, strict=True))
        else:
            batch = padded([a + b[:-1] for a, b in zip(job.sources, job.targets, strict=True)], "left")
            logits = model(**batch, logits_to_keep=max(map(len, job.targets)), use_cache=False).logits
            rows = (row[-len(ids) :] for row, ids in zip(logits, job.targets, strict=True))
        return [
            float(row.log_softmax(-1)[range(len(ids)), ids].sum()) for row, ids in zip(rows, job.targets, strict=True)
        ]

    yield from ((work, partial(write, beam)) for work, beam in BEAMS.items() if not job.opening)
    yield "score", score


CONTENDERS = {"minilrp": ours, "CTranslate2": ctranslate2, "PyTorch": pytorch}
