"""Scoring the words: its constants, how it stands beside SetFit, and what it does with long texts."""

import tempfile
import time
from dataclasses import replace

import numpy as np
from harness import MINILM, best_seconds, changes_with_other_values
from jobs import STAGES, labelled_inputs, read_job

from fieldguide import ZeroShotClassifier, embed, no_cache
from fieldguide.data.inputs import Inputs
from fieldguide.encoders import encode, identify
from fieldguide.words import fitting, weights

BROAD_JOBS = ("emotion", "sentiment", "news", "spam", "issues")
TEXT_JOBS = (*BROAD_JOBS, "german", "goemotions", "banking77", "hwu64")
CONSTANTS = {
    fitting: {"NAME_LENGTH": (5, 12), "SCALE": (1, 3), "WEIGHT_PENALTY": (0.03, 0.3), "BIAS_PENALTY": (0.1, 10)}
    | {"STEPS": (8, 20)},
    weights: {"ONE_WORD_WEIGHTS": ((0.9, 0.65), (0.4, 1.1))},
}
DISCLAIMER = """\
This message and any attachments are confidential, and are intended solely for the person or organisation to whom they
are addressed. If you have received it in error, please tell the sender at once and delete it from your system. You
must not copy it, forward it or disclose its contents to anyone else. Any views that it expresses are those of its
author, and do not necessarily represent those of the company or its affiliates. Although we scan all outgoing mail, we
accept no liability for any loss or damage caused by a virus. Electronic mail is not secure, and may be intercepted,
delayed, corrupted or lost on its way. Messages and telephone calls may be recorded and monitored for training, quality
and compliance purposes. We process your personal data in line with our privacy notice, which is available on request.
You have the right to ask for a copy of the information that we hold about you. Nothing in this message is an offer, a
recommendation or advice to buy or sell any product. No employee may conclude a binding agreement on our behalf by mail
without the written approval of a director. We will never ask you for your full password, or to move money to a safe
account. If a message claims that our bank details have changed, please ring us before you pay. The value of
investments can fall as well as rise, and you may get back less than you put in. Past performance is no guide to future
results. Our offices are open from nine until five on working days, and are closed on public holidays. We aim to answer
every enquiry within three working days, but it may take longer at busy times. If you are unhappy with our service, you
may ask for a copy of our complaints procedure. The company is registered in England and Wales, and its registered
office is shown on our website. It is authorised and regulated by the relevant authorities in each country where it
does business. A list of its directors is open to inspection at that office. This notice is governed by English law,
and the courts of England have exclusive jurisdiction over it. If any part of it is found to be invalid, the other
parts remain in force. You are receiving this message because you have been in touch with us before. To stop receiving
our newsletters, change your preferences or reply with the word unsubscribe. We sometimes send mail outside office
hours, and do not expect you to answer outside yours. Attachments of more than ten megabytes may be removed by our
servers without notice. Translations of this notice are given for convenience only, and the English version prevails.
Please consider the environment before you print this message. Thank you for your understanding and your continued
custom.
""".replace("\n", " ")


def constants(bench):
    """Each constant in turn is made smaller and larger, on training rows only."""
    jobs = [read_job(bench.data / name, held_out=True) for name in TEXT_JOBS]

    def mean_score():
        stages = [STAGES[stage][0] for stage in ("8 of each class", "100 at random")]
        models = ((job, stage(job, np.random.default_rng(0))[0]) for job in jobs for stage in stages)
        return np.mean([job.score(model.predict(job.test.encoded)) for job, model in models])

    rows = [["Constant", "Value", "Change with other values"]]
    rows += changes_with_other_values(CONSTANTS, mean_score)
    yield "word-constants", rows


def _setfit(texts, labels):
    """With the 20 iterations of its paper, on texts cut at 128 tokens. Loading the model is not timed."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(MINILM)
    with tempfile.TemporaryDirectory() as folder:
        settings = TrainingArguments(folder, num_iterations=20, max_length=128, save_strategy="no", report_to="none")
        examples = Dataset.from_dict({"text": texts, "label": labels})
        started = time.perf_counter()
        Trainer(model=model, args=settings, train_dataset=examples).train()
    return model, time.perf_counter() - started


def against_setfit(bench):
    """One draw each, since SetFit takes over an hour. Both times include encoding the examples."""
    rows = [["Job", "Examples a class", "Accuracy", "SetFit's", "Seconds", "SetFit's", "Times faster"]]
    for count in (8, 32):
        for name in BROAD_JOBS:
            job, rng = read_job(bench.data / name), np.random.default_rng(0)
            own = job.pool[np.hstack([rng.permutation(np.flatnonzero(job.pool.y == y))[:count] for y in job.names])]
            texts, ours = own.inputs.tolist(), ZeroShotClassifier(job.names.tolist(), inputs="texts")
            with no_cache():
                seconds = best_seconds(lambda: ours.fit(texts, own.y), 2)  # noqa: B023 (it is called at once)
            theirs, their_seconds = _setfit(texts, np.searchsorted(job.names, own.y).tolist())
            guesses = ours.predict(job.test.encoded), job.names[np.asarray(theirs.predict(job.test.inputs.tolist()))]
            accuracies = [100 * float(np.mean(guess == job.test.y)) for guess in guesses]
            rows.append([name, count, *accuracies, seconds, their_seconds, round(their_seconds / seconds)])
            print(*rows[-1], flush=True)
    means = np.mean([row[2:6] for row in rows[1:]], axis=0).tolist()
    rows.append(["Mean", "", *means, round(means[3] / means[2])])
    yield "setfit", [rows[0], *([*row[:4], f"{row[4]:.2f}", round(row[5]), row[6]] for row in rows[1:])]


def long_texts(bench):
    folder, rng = bench.data / "banking77", np.random.default_rng(0)
    (texts, y), (test, truth) = (zip(*labelled_inputs(folder, s), strict=True) for s in (["train", "later"], ["test"]))
    ways = {
        "none": lambda text: text,
        "after, on the same line": lambda text: f"{text} {DISCLAIMER}",
        "before or after, at random": lambda text: "\n\n".join([text, DISCLAIMER][:: rng.choice([-1, 1])]),
    }
    plain, rows = ZeroShotClassifier().fit(texts, y), [["Disclaimer", "In training and test", "In the test only"]]
    for name, way in ways.items():
        with no_cache():
            models, encoded = (ZeroShotClassifier().fit(list(map(way, texts)), y), plain), embed(list(map(way, test)))
        rows.append([name, *(100 * model.score(encoded, truth) for model in models)])
    yield "disclaimer", rows


def speed(bench):
    """Nothing is cached. "The average alone" is an encoder without a word layer, which cuts a long text short."""
    spec = identify(MINILM)
    without_words = replace(spec, texts=replace(spec.texts, word_layer=None))
    rows = [["Job", "Texts", "Encode, s", "Train, with encoding, s", "Predict, s", "By the average alone, s"]]
    for name in ("emotion", "news", "banking77", "hwu64", "issues"):
        pool = read_job(bench.data / name).pool[: 200 if name == "issues" else None]
        texts = pool.inputs.tolist()
        with no_cache():
            model = ZeroShotClassifier()
            plain = ZeroShotClassifier().fit(encode(without_words, Inputs("texts", texts)), pool.y)
            jobs = (lambda: embed(texts), lambda: model.fit(texts, pool.y), lambda: model.predict(texts))  # noqa: B023
            jobs += (lambda: plain.predict(texts),)  # noqa: B023
            times = np.min([[best_seconds(job, 1) for job in jobs] for _ in range(2)], 0)
        rows.append([name, len(texts), *times.tolist()])
    yield "word-speed", rows

    articles, rows = "\n".join(read_job(bench.data / "news").pool.inputs), [["Characters", "Seconds"]]
    with no_cache():
        for size in (1_000, 10_000, 100_000):
            rows.append([f"{size:,}", f"{best_seconds(lambda size=size: model.predict([articles[:size]])):.2f}"])
    yield "long-speed", list(zip(*rows, strict=True))
