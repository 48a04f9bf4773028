"""Converts a SmolLM2 checkpoint to the format of llama.cpp, whose own converter needs PyTorch.

Usage: to_gguf.py REPOSITORY OUT.gguf
"""

# These packages exist only in the environment that .ci/small-model makes.
# mypy: disable-error-code="import-not-found, import-untyped"

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import snapshot_download


def add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def add_tokenizer(writer: gguf.GGUFWriter, checkpoint: Path) -> None:
    tokenizer = json.loads((checkpoint / "tokenizer.json").read_bytes())
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    special = {token["id"] for token in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(ids, key=lambda token: ids[token]))
    writer.add_token_types([kinds.CONTROL if i in special else kinds.NORMAL for i in range(len(ids))])
    gguf.SpecialVocab(checkpoint, load_merges=True).add_to_gguf(writer)


def read_tensors(path: Path) -> Iterator[tuple[str, Any]]:
    """Yields the name of each tensor in a safetensors file, and its values as a float32 array."""
    data = np.memmap(path, np.uint8, "r")
    start = 8 + int.from_bytes(bytes(data[:8]), "little")
    index = json.loads(bytes(data[8:start]))
    index.pop("__metadata__", None)
    for name, entry in index.items():
        if entry["dtype"] != "BF16":
            sys.exit(f"{name} is {entry['dtype']}, and only BF16 can be converted")
        low, high = entry["data_offsets"]
        # NumPy has no bfloat16, which is the upper half of a float32.
        bits = np.asarray(data[start + low : start + high]).view(np.uint16).astype(np.uint32) << 16
        yield name, bits.view(np.float32).reshape(entry["shape"])


def add_tensors(writer: gguf.GGUFWriter, checkpoint: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    eight_bits = gguf.GGMLQuantizationType.Q8_0
    for name, values in read_tensors(checkpoint / "model.safetensors"):
        # llama.cpp rotates adjacent pairs; Hugging Face rotates the two halves of each head.
        if heads := rotated.get(name.split(".")[-2]):
            values = values.reshape(heads, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        target = names.get_name(name, try_suffixes=(".weight",))
        if values.ndim == 2:
            writer.add_tensor(target, gguf.quantize(values, eight_bits), raw_dtype=eight_bits)
        else:
            writer.add_tensor(target, values)


def convert(repository: str, out: str) -> None:
    wanted = ["config.json", "model.safetensors", "tokenizer*.json"]
    checkpoint = Path(snapshot_download(repository, allow_patterns=wanted))
    config = json.loads((checkpoint / "config.json").read_bytes())
    writer = gguf.GGUFWriter(out, "llama")
    add_architecture(writer, config)
    add_tokenizer(writer, checkpoint)
    add_tensors(writer, checkpoint, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    convert(sys.argv[1], sys.argv[2])
