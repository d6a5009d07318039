"""Writes models.json from the table of models that LiteLLM maintains.

Usage: generate.py [VERSION]. It downloads that release of the litellm package with pip, or else the newest, and reads
the table out of the archive. Nothing of the package is run.
"""

import datetime
import json
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

TABLE = "model_prices_and_context_window_backup.json"
# Only makers of closed models are listed. The name of an open model says nothing about its server's context or price.
MAKERS = {"anthropic": "claude-", "openai": "", "gemini": "gemini-"}
UNSUITABLE = "ft: / audio realtime search computer-use image tts live robotics omni gpt-oss gemma".split()
PRICE_KEYS = {
    "input": "input_cost_per_token",
    "cache_write": "cache_creation_input_token_cost",
    "cache_read": "cache_read_input_token_cost",
    "output": "output_cost_per_token",
}

Row = dict[str, Any]


def download(requirement: str) -> tuple[str, dict[str, Row]]:
    """Returns the release's version and its table."""
    with tempfile.TemporaryDirectory() as folder:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
        subprocess.run([*pip, "--dest", folder, requirement], check=True)
        [wheel] = Path(folder).iterdir()
        with zipfile.ZipFile(wheel) as archive:
            return wheel.name.split("-")[1], json.loads(archive.read(f"litellm/{TABLE}"))


def price(row: Row, suffix: str = "") -> dict[str, float]:
    """Returns US dollars for a million tokens. Cached input with no price of its own costs as much as other input."""
    plain_input = row[PRICE_KEYS["input"] + suffix]
    return {name: round((row.get(key + suffix) or plain_input) * 1e6, 6) for name, key in PRICE_KEYS.items()}


def efforts(row: Row) -> list[str]:
    """Returns the levels of reasoning effort that the model takes."""
    if not row.get("supports_reasoning"):
        return []
    if "reasoning_effort_levels" in row:
        return list(row["reasoning_effort_levels"])
    can_stop_thinking = row["litellm_provider"] == "anthropic" and not row.get("thinking_always_on")
    usual = {
        "none": can_stop_thinking,
        "minimal": False,
        "low": True,
        "medium": True,
        "high": True,
        "xhigh": False,
        "max": False,
    }
    return [level for level, is_usual in usual.items() if row.get(f"supports_{level}_reasoning_effort", is_usual)]


def entry(row: Row) -> Row:
    found: Row = {"context": row["max_input_tokens"], "max_output": row["max_output_tokens"], "price": price(row)}
    for key in row:
        threshold = key.removeprefix("input_cost_per_token_above_").removesuffix("k_tokens")
        if threshold.isdigit() and f"output_cost_per_token_above_{threshold}k_tokens" in row:
            found["long_prompt"] = {"above": int(threshold) * 1000, "price": price(row, f"_above_{threshold}k_tokens")}
    found["efforts"] = efforts(row)
    if row["litellm_provider"] == "anthropic" and not row.get("supports_adaptive_thinking"):
        found["needs_thinking_budget"] = True
    return found


def is_wanted(name: str, row: Row) -> bool:
    needed = ("supports_function_calling", "max_input_tokens", "max_output_tokens", PRICE_KEYS["input"])
    return (
        row.get("litellm_provider") in MAKERS
        and name.startswith(MAKERS[row["litellm_provider"]])
        and row.get("mode") in ("chat", "responses")
        and all(row.get(key) for key in (*needed, PRICE_KEYS["output"]))
        and not any(word in name for word in UNSUITABLE)
    )


def main() -> None:
    version, table = download("==".join(["litellm", *sys.argv[1:2]]))
    named = ((name.removeprefix("gemini/"), row) for name, row in table.items())
    rows = {name: row for name, row in named if is_wanted(name, row)}
    about = {
        "source": f"{TABLE} in litellm {version}",
        "licence": "MIT, Copyright (c) 2023 Berri AI",
        "date": datetime.date.today().isoformat(),
    }
    # Each model has one line, so that an update reads well as a diff.
    models = ",\n".join(f"  {json.dumps(name)}: {json.dumps(entry(rows[name]))}" for name in sorted(rows))
    text = f'{{"about": {json.dumps(about)},\n"models": {{\n{models}\n}}}}\n'
    Path(__file__).with_name("models.json").write_text(text)


if __name__ == "__main__":
    main()
