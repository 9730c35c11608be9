"""The oracles' AttnLRP behind one call. As a script, it is what a user would run instead of `minilrp explain`:

python -m benchmarks.peers.maps MODEL ARTICLE_FILE
"""

import json
import sys
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download

from . import llama_oracle, transformer_oracle


def load_oracle(name):
    folder = Path(hf_hub_download(name, "config.json", local_files_only=True)).parent
    is_llama = json.loads((folder / "config.json").read_text())["model_type"] == "llama"
    return (llama_oracle.Llama if is_llama else transformer_oracle.Model).load(folder)


def attnlrp(oracle, source, opening, summary, groups):
    """[groups, source tokens]. Each group lists the summary's tokens that start one map."""
    before = list(opening or source)
    ids, groups = torch.tensor(before + list(summary)), [[len(before) + n for n in group] for group in groups]
    if not opening:
        return llama_oracle.relevance(oracle, ids, groups)[:, : len(source)].numpy()
    return transformer_oracle.relevance(oracle, torch.tensor(source), ids, groups).numpy()


def main(name, path):
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForSeq2SeqLM.from_pretrained(name).eval()
    settings = dict(model.config.task_specific_params["summarization"])
    source = tokenizer(settings.pop("prefix") + Path(path).read_text(), truncation=True, return_tensors="pt").input_ids
    start, *summary, _ = model.generate(source, **settings)[0].tolist()
    groups = []
    for n, piece in enumerate(tokenizer.convert_ids_to_tokens(summary)):
        groups.append([n]) if piece.startswith("▁") else groups[-1].append(n)
    print(tokenizer.decode(summary), attnlrp(load_oracle(name), source[0].tolist(), [start], summary, groups).argmax(1))


if __name__ == "__main__":
    main(*sys.argv[1:])
