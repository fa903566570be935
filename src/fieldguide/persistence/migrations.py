"""From each released format to the next, over plain dictionaries.

A migration gives one section of the newer format from the sections of the older, so that a section is still read
only when it is needed. It describes files that exist, and never changes with the classes in memory.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from fieldguide.data.names import sort_order
from fieldguide.persistence.container import FORMAT_VERSION, Record

# Gives a section by name, or None where the file has none.
Sections: TypeAlias = Callable[[str], Any]


def migrated(sections: Sections, version: int) -> Sections:
    """The sections of a file of this version, as the current format has them."""
    for older in range(version, FORMAT_VERSION):
        sections = partial(MIGRATIONS[older], sections)
    return sections


def _from_format_1(old: Sections, name: str) -> Record | None:
    migrations = {
        "predictor": _predictor,
        "classes": _classes,
        "sample_index": _sample_index,
        "training": _training,
    }
    return migrations[name](old) if name in migrations else None  # the cache is derived again


def _from_format_2(old: Sections, name: str) -> Record | None:
    """Format 2 has no words, suggestions, actions, marks or check, and has the ``probes`` of its stored scale."""
    record: Record = old(name)
    no_keys = np.zeros(0, np.uint64)
    if name == "classes":
        return {key: value for key, value in record.items() if key != "probes"} | {"name_words": None}
    if name == "predictor":
        about, adaptation = record["about"] | {"chosen_samples": 0}, record["adaptation"]
        if adaptation is not None:  # only a model with words needs to know that part
            adaptation |= {"from_prior": np.zeros_like(adaptation["head"]["bias"])}
        inputs = record["inputs"] | {"text_columns": None}
        absent = dict.fromkeys(["words", "focus", "strangers", "check"]) | {"marked_fingerprints": no_keys}
        return record | absent | {"about": about, "adaptation": adaptation, "inputs": inputs}
    if name == "training":
        pool = record["pool"] and record["pool"] | {"is_long": np.zeros(len(record["pool"]["features"]), bool)}
        strangers = {"fingerprints": no_keys, "features": np.zeros((0, 0), np.float32)}
        absent = dict.fromkeys(["actions", "words", "check"]) | {"chosen_fingerprints": no_keys, "strangers": strangers}
        return record | absent | {"pool": pool}
    return record


MIGRATIONS = {1: _from_format_1, 2: _from_format_2}


def _predictor(old: Sections) -> Record:
    """Format 1 has its columns in the order given, and the seen/unseen offset already in the bias."""
    record = old("predict")
    order, head, about = sort_order(record["labels"]), record["head"], record["about"]
    if head is not None:
        head = {"weight": head["weight"].T[order].T, "bias": head["bias"][order]}
    estimate = about["estimate"]
    if estimate is not None:
        estimate = {key.replace("_spread", "_standard_error"): value for key, value in estimate.items()}
    has_statistics = about["method"] in ("gaussian", "eszsl")
    return {
        "labels": [record["labels"][column] for column in order.tolist()],
        "seen": record["seen"][order],
        "inputs": record["inputs"],
        "transform": record["transform"] and record["transform"] | {"limit": None, "arcsinh": False, "squares": False},
        "head": head,
        "gate": None,
        "adaptation": None,
        "novelty": None,
        "prior": {
            "offsets": np.zeros(len(order)),
            "class_logits": np.zeros(len(order)),
            "balance": float(record["balances"]),
            "unseen_share": 0.5,
        },
        "about": {
            **{key: about[key] for key in ("method", "settings", "seed", "samples", "updates")},
            "retained_samples": about["retained"],
            "retained_statistics": ["class means and a covariance"] if has_statistics else [],
            "estimate": estimate,
        },
    }


def _classes(old: Sections) -> Record:
    record = old("describe")
    table, active_rows = record["classes"], record["listed"]
    preprocessing = record["text_encoder"]["preprocessing"] if record["text_encoder"] else {}
    similarity_scale = None
    if record["shared_space"]:
        similarity_scale = 20.0 if record["text_encoder"]["family"] == "sentence" else 100.0
    return {
        **{key: table[key] for key in ("labels", "numbers", "categories", "descriptions", "by_name")},
        "sheet_columns": table["columns"],
        "embedded_descriptions": table["texts"],
        "embedded_names": table["texts"][:, :0],
        "name_templates": [preprocessing.get("name_template", "{}")],
        "description_share": None,
        "active_rows": active_rows[sort_order([table["labels"][row] for row in active_rows.tolist()])],
        "text_encoder": record["text_encoder"],
        "similarity_scale": similarity_scale,
    }


def _sample_index(old: Sections) -> Record:
    """Most rows are known only by their fingerprints, so a model that has any keeps the hash that made them."""
    ledger = old("learn")["ledger"]
    return {
        "row_hash": "linear" if len(ledger["keys"]) else "xxh3-64",
        "fingerprints": ledger["keys"],
        "table_rows": ledger["classes"],
        "group_folds": ledger["group_folds"],
    }


def _training(old: Sections) -> Record:
    history, memory, about = old("learn"), old("learn.method"), old("predict")["about"]
    state = None
    if memory is not None:
        state = _statistics(memory) if "ungrouped" in memory else _network_state(old("describe.method"), memory)
    # A user's own method left no state. The built-in ones always did, unless their samples were still waiting.
    is_built_in = about["method"] in ("gaussian", "eszsl", "classnorm", "carnet")
    return {
        "can_continue": is_built_in and (state is not None or history["opening"] is not None),
        "class_prior": {"kind": "equal", "shares": None},
        "target_rows": history["taught"],
        "warm_up": history["opening"],
        "descriptor_scaler": old("describe")["scaler"],
        "state": state,
        "pool": None,
    }


def _statistics(memory: Record) -> Record:
    return {
        "kind": "statistics",
        **{key: memory[key] for key in ("ungrouped", "grouped", "seed")},
        "reservoir": _samples(memory["kept"]),
    }


def _network_state(network: Record, memory: Record) -> Record:
    calibration_model = None
    if (rehearsal := memory["rehearsal"]) is not None:
        calibration_model = {
            "withheld_targets": rehearsal["holdout"]["withheld"],
            "held_out_fold": rehearsal["holdout"]["fold"],
            "network": _network(rehearsal["describer"]),
            "held_out": _samples(rehearsal["held_out"]),
        }
    return {
        "kind": "network",
        "network": _network(network),
        "reservoir": _samples(memory["kept"]),
        "calibration_model": calibration_model,
    }


def _network(record: Record) -> Record:
    return {key: record[key] for key in ("recipe", "descriptor_size", "feature_size", "importance")} | {
        "weights": record["state"]
    }


def _samples(record: Record) -> Record:
    return {key: record[key] for key in ("features", "targets", "folds", "grouped")} | {"fingerprints": record["keys"]}
