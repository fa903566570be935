"""The sections that need NumPy alone, key by key: the predictor, the classes and the sample index.

Every key here is part of the format, which docs/model-file.md describes. The names in memory are not.
"""

from fieldguide.base.fingerprints import ROW_HASHES
from fieldguide.data.classes import ClassTable, Column
from fieldguide.data.encoder_spec import EncoderSpec
from fieldguide.data.inputs import Probes
from fieldguide.head import Head
from fieldguide.model.registry import ClassRegistry
from fieldguide.novelty.detector import Detector, Familiarity
from fieldguide.persistence.container import Record
from fieldguide.prediction.adaptation import Adaptation
from fieldguide.prediction.gate import Gate
from fieldguide.prediction.input_format import InputFormat
from fieldguide.prediction.predictor import About, Predictor
from fieldguide.prediction.prior import Prior
from fieldguide.prediction.sample_index import SampleIndex
from fieldguide.statistics.transform import FeatureTransform
from fieldguide.validation.estimate import Estimate


def write_predictor(predictor: Predictor) -> Record:
    """The section ``predictor``."""
    inputs, head, prior, adaptation = predictor.inputs, predictor.head, predictor.prior, predictor.adaptation
    return {
        "labels": predictor.labels,
        "seen": predictor.seen,
        "inputs": {
            "kind": inputs.kind,
            "feature_size": inputs.feature_size,
            "feature_names": inputs.feature_names,
            "encoder": inputs.encoder and inputs.encoder.record(),
        },
        "transform": _write_transform(predictor.transform),
        "head": None if head is None else _write_head(head),
        "gate": _write_gate(predictor.gate),
        "adaptation": adaptation and {"weight": adaptation.weight, "head": _write_head(adaptation.head)},
        "novelty": _write_familiarity(predictor.familiarity),
        "prior": {
            "offsets": prior.offsets,
            "class_logits": prior.class_logits,
            "balance": prior.balance,
            "unseen_share": prior.unseen_share,
        },
        "about": _write_about(predictor.about),
    }


def read_predictor(record: Record) -> Predictor:
    """From the section ``predictor``."""
    inputs, head, prior, adaptation = record["inputs"], record["head"], record["prior"], record["adaptation"]
    return Predictor(
        labels=record["labels"],
        seen=record["seen"],
        inputs=InputFormat(
            kind=inputs["kind"],
            feature_size=inputs["feature_size"],
            feature_names=inputs["feature_names"],
            encoder=inputs["encoder"] and EncoderSpec.from_record(inputs["encoder"]),
        ),
        transform=_read_transform(record["transform"]),
        head=None if head is None else _read_head(head),
        gate=_read_gate(record["gate"]),
        adaptation=adaptation and Adaptation(weight=adaptation["weight"], head=_read_head(adaptation["head"])),
        familiarity=_read_familiarity(record["novelty"]),
        prior=Prior(
            offsets=prior["offsets"],
            class_logits=prior["class_logits"],
            balance=prior["balance"],
            unseen_share=prior["unseen_share"],
        ),
        about=_read_about(record["about"]),
    )


def write_classes(registry: ClassRegistry) -> Record:
    """The section ``classes``."""
    table, probes = registry.table, registry.probes
    return {
        "labels": table.labels,
        "sheet_columns": [{"header": c.header, "kind": c.kind, "reason": c.reason} for c in table.columns],
        "numbers": table.numbers,
        "categories": table.categories,
        "descriptions": table.descriptions,
        "by_name": table.by_name,
        "embedded_descriptions": table.texts,
        "embedded_names": table.name_texts,
        "name_templates": table.name_templates,
        "description_share": table.description_share,
        "active_rows": registry.active_rows,
        "text_encoder": registry.text_encoder and registry.text_encoder.record(),
        "similarity_scale": registry.similarity_scale,
        "probes": probes
        and {"related": probes.related, "unrelated": probes.unrelated, "mean_topic": probes.mean_topic},
    }


def read_classes(record: Record) -> ClassRegistry:
    """From the section ``classes``."""
    table = ClassTable(
        labels=record["labels"],
        columns=[Column(header=c["header"], kind=c["kind"], reason=c["reason"]) for c in record["sheet_columns"]],
        numbers=record["numbers"],
        categories=record["categories"],
        descriptions=record["descriptions"],
        by_name=record["by_name"],
        texts=record["embedded_descriptions"],
        name_texts=record["embedded_names"],
        name_templates=record["name_templates"],
        description_share=record["description_share"],
    )
    probes = record["probes"]
    return ClassRegistry(
        table=table,
        active_rows=record["active_rows"],
        text_encoder=record["text_encoder"] and EncoderSpec.from_record(record["text_encoder"]),
        similarity_scale=record["similarity_scale"],
        probes=probes and Probes(probes["related"], probes["unrelated"], probes["mean_topic"]),
    )


def write_sample_index(index: SampleIndex) -> Record:
    """The section ``sample_index``."""
    return {
        "row_hash": index.row_hash,
        "fingerprints": index.keys,
        "table_rows": index.table_rows,
        "group_folds": index.group_folds,
    }


def read_sample_index(record: Record) -> SampleIndex:
    """From the section ``sample_index``."""
    if record["row_hash"] not in ROW_HASHES:
        raise ValueError(f"unknown hash {record['row_hash']!r}")
    return SampleIndex(
        row_hash=record["row_hash"],
        keys=record["fingerprints"],
        table_rows=record["table_rows"],
        group_folds=record["group_folds"],
    )


def _write_head(head: Head) -> Record:
    return {"weight": head.weight, "bias": head.bias}


def _read_head(record: Record) -> Head:
    return Head(weight=record["weight"], bias=record["bias"])


def _write_gate(gate: Gate | None) -> Record | None:
    if gate is None:
        return None
    return {"gated": gate.gated, "reference": _write_head(gate.reference), "dropped": _write_head(gate.dropped)}


def _read_gate(record: Record | None) -> Gate | None:
    if record is None:
        return None
    return Gate(gated=record["gated"], reference=_read_head(record["reference"]), dropped=_read_head(record["dropped"]))


def _write_familiarity(familiarity: Familiarity | None) -> Record | None:
    if familiarity is None:
        return None
    return {
        "of_seen": _write_detector(familiarity.of_seen),
        "of_unseen": _write_detector(familiarity.of_unseen),
        "expects_unseen": familiarity.expects_unseen,
    }


def _read_familiarity(record: Record | None) -> Familiarity | None:
    if record is None:
        return None
    return Familiarity(
        of_seen=_read_detector(record["of_seen"]),
        of_unseen=_read_detector(record["of_unseen"]),
        expects_unseen=record["expects_unseen"],
    )


def _write_detector(detector: Detector | None) -> Record | None:
    if detector is None:
        return None
    return {
        "origin": detector.origin,
        "projection": detector.projection,
        "anchors": _write_head(detector.anchors),
        "distances": detector.distances,
        "logits": detector.logits,
    }


def _read_detector(record: Record | None) -> Detector | None:
    if record is None:
        return None
    return Detector(
        origin=record["origin"],
        projection=record["projection"],
        anchors=_read_head(record["anchors"]),
        distances=record["distances"],
        logits=record["logits"],
    )


def _write_transform(transform: FeatureTransform | None) -> Record | None:
    if transform is None:
        return None
    return {
        "shift": transform.shift,
        "scale": transform.scale,
        "limit": transform.limit,
        "arcsinh": transform.arcsinh,
        "squares": transform.squares,
        "root": transform.root,
        "unit": transform.unit,
        "centre": transform.centre,
    }


def _read_transform(record: Record | None) -> FeatureTransform | None:
    if record is None:
        return None
    return FeatureTransform(
        shift=record["shift"],
        scale=record["scale"],
        limit=record["limit"],
        arcsinh=record["arcsinh"],
        squares=record["squares"],
        root=record["root"],
        unit=record["unit"],
        centre=record["centre"],
    )


def _write_about(about: About) -> Record:
    return {
        "method": about.method,
        "settings": about.settings,
        "seed": about.seed,
        "samples": about.samples,
        "chosen_samples": about.chosen,
        "updates": about.updates,
        "retained_samples": about.retained,
        "retained_statistics": about.retained_statistics,
        "estimate": _write_estimate(about.estimate),
    }


def _read_about(record: Record) -> About:
    return About(
        method=record["method"],
        settings=record["settings"],
        seed=record["seed"],
        samples=record["samples"],
        chosen=record["chosen_samples"],
        updates=record["updates"],
        retained=record["retained_samples"],
        retained_statistics=record["retained_statistics"],
        estimate=_read_estimate(record["estimate"]),
    )


def _write_estimate(estimate: Estimate | None) -> Record | None:
    if estimate is None:
        return None
    return {
        "seen": estimate.seen,
        "unseen": estimate.unseen,
        "harmonic": estimate.harmonic,
        "seen_standard_error": estimate.seen_standard_error,
        "unseen_standard_error": estimate.unseen_standard_error,
        "harmonic_standard_error": estimate.harmonic_standard_error,
        "held_out_classes": estimate.held_out_classes,
    }


def _read_estimate(record: Record | None) -> Estimate | None:
    if record is None:
        return None
    return Estimate(
        seen=record["seen"],
        unseen=record["unseen"],
        harmonic=record["harmonic"],
        seen_standard_error=record["seen_standard_error"],
        unseen_standard_error=record["unseen_standard_error"],
        harmonic_standard_error=record["harmonic_standard_error"],
        held_out_classes=record["held_out_classes"],
    )
