"""Trains a small model on a suite's calls by SFT and then GRPO, on the CPU, and scores it on other repositories.

Run it with a Python that has `foretrace[trl]`. The answers are stored in the suite, under the names of the stages.
Set GLIBC_TUNABLES=glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=8000000000, or page faults take half of the time.
"""

import argparse
import random
import tempfile
import time
from typing import Any

import datasets
import torch
from rig import Json, table
from transformers import AutoModelForCausalLM, AutoTokenizer, set_seed
from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

import foretrace
from foretrace.trl import reward_function

# In characters. A CPU has time only for short chats, so each response is cut down to its answer.
LONGEST_PROMPT, LONGEST_RESPONSE = 1100, 70
MOST_TOKENS = 64
OF_A_FUNCTION = 8
BATCH = 32
# The last ones. Training all would take twice as long.
TRAINED_LAYERS = 8
ON_CPU: Json = {"use_cpu": True, "bf16": True, "gradient_checkpointing": False, "save_strategy": "no", "report_to": []}


def short_chats(suite: foretrace.Suite, test_share: float) -> tuple[list[Json], list[Json]]:
    """Those for training and those for testing, shuffled, with only a few of each function."""

    def side(split: Any) -> list[Json]:
        rows = suite.dataset(rows="sft", task="output", split=split, split_by="repository", test_share=test_share)
        groups: dict[str, list[Json]] = {}
        for row in rows:
            *prompt, response = row["messages"]
            response["content"] = response["content"][response["content"].rindex("[ANSWER]") :]
            if len(prompt[-1]["content"]) <= LONGEST_PROMPT and len(response["content"]) <= LONGEST_RESPONSE:
                chat = {"prompt": prompt, "completion": [response], "item_id": row["id"]}
                groups.setdefault(row["group"], []).append(chat | {"repository": row["origin"]["repository"]})
        draw = random.Random(0)
        chats = [chat for group in groups.values() for chat in draw.sample(group, min(len(group), OF_A_FUNCTION))]
        return draw.sample(chats, len(chats))

    return side("train"), side("test")


def respond(model: Any, tokenizer: Any, chats: list[Json]) -> list[str]:
    responses = []
    for start in range(0, len(chats), BATCH):
        prompts = [chat["prompt"] for chat in chats[start : start + BATCH]]
        given = tokenizer.apply_chat_template(
            prompts, add_generation_prompt=True, padding=True, return_tensors="pt", return_dict=True
        )
        with torch.inference_mode():
            tokens = model.generate(**given, max_new_tokens=MOST_TOKENS, do_sample=False, use_cache=True)
        responses += tokenizer.batch_decode(tokens[:, given["input_ids"].shape[1] :], skip_special_tokens=True)
    return responses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", help="with short `output` items from several repositories")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--sft-rows", type=int, default=320)
    parser.add_argument("--grpo-steps", type=int, default=10)
    parser.add_argument("--test-items", type=int, default=128)
    parser.add_argument("--test-share", type=float, default=0.3)
    arguments = parser.parse_args()
    set_seed(0)
    suite = foretrace.Suite(arguments.suite)
    training, testing = short_chats(suite, arguments.test_share)
    # Prompts of like length need less padding.
    testing = sorted(testing[: arguments.test_items], key=lambda chat: len(chat["prompt"][-1]["content"]))
    for name, chats in [("training", training), ("testing", testing)]:
        print(f"{len(chats)} chats for {name}, from {len({chat['repository'] for chat in chats})} repositories")
    model = AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.bfloat16).requires_grad_(False)
    model.model.layers[-TRAINED_LAYERS:].float().requires_grad_(True)
    tokenizer = AutoTokenizer.from_pretrained(arguments.model, padding_side="left")

    def supervise(folder: str) -> None:
        rows = datasets.Dataset.from_list(training[: arguments.sft_rows]).select_columns(["prompt", "completion"])
        settings = SFTConfig(
            folder, num_train_epochs=1, per_device_train_batch_size=4, learning_rate=5e-4, warmup_steps=5, **ON_CPU
        )
        SFTTrainer(model, args=settings, train_dataset=rows).train()

    def reinforce(folder: str) -> None:
        rows = datasets.Dataset.from_list(training).select_columns(["prompt", "item_id"])
        settings = GRPOConfig(
            folder,
            max_steps=arguments.grpo_steps,
            num_generations=8,
            per_device_train_batch_size=8,
            gradient_accumulation_steps=2,
            max_completion_length=MOST_TOKENS,
            temperature=0.7,
            learning_rate=2e-5,
            logging_steps=1,
            **ON_CPU,
        )
        GRPOTrainer(model, reward_funcs=reward_function(suite), args=settings, train_dataset=rows).train()

    ids, rows = [chat["item_id"] for chat in testing], []
    for stage, train in [("untrained", None), ("sft", supervise), ("grpo", reinforce)]:
        began = time.perf_counter()
        if train:
            with tempfile.TemporaryDirectory() as folder:
                train(folder)
        seconds = time.perf_counter() - began
        with torch.autocast("cpu", torch.bfloat16):
            responses = respond(model.eval(), tokenizer, testing)
        suite.import_answers(ids, responses, model=stage)
        grades = suite.grades(ids, responses)
        readable, right = sum(it.status == "answered" for it in grades), sum(it.reward == 1 for it in grades)
        rows.append([stage, f"{seconds:.0f} s", len(grades), readable, right])
        print(*rows[-1], flush=True)
    table(["Stage", "Training", "Items", "Readable", "Right"], rows)


if __name__ == "__main__":
    main()
