"""One random trial of each parser, by name. It may raise an ObverseError, and nothing else."""

import json
from functools import cache, partial

import numpy as np
import pyarrow as pa
from fuzzing import files
from fuzzing.mutation import PIECES, mutated
from model.damage import VALUES, damaged, loads_and_is_used
from released.specimens import recipes, trained

import obverse
from obverse.files.options import ReadOptions

specimen = cache(trained)


def model_file(chance, folder):
    model, X, y = specimen(chance.choice(list(recipes())))
    if not loads_and_is_used(damaged(model, chance)[0], X, y, folder):
        raise obverse.ObverseError("refused")


def tokenizer(chance, folder):
    """Any bytes and any characters give valid terms, and the same answer alone as in a batch."""
    characters = [chr(chance.randrange(chance.choice([0x80, 0x3100, 0x110000]))) for _ in range(99)]
    seed = "".join(characters).encode(errors="ignore")
    documents = [mutated(seed, chance) + b" good card" for _ in range(4)]
    model = obverse.NaiveBayes(ngrams=2, char_ngrams=chance.choice([None, 3]))
    model.fit(pa.array(documents, pa.binary()).view(pa.string()), [0, 1, 0, 1])
    "".join(model.terms_).encode()
    texts = [one.decode(errors=chance.choice(["ignore", "replace"])) for one in documents]
    np.testing.assert_allclose(model.predict_proba(texts[:1]), model.predict_proba(texts)[:1])
    str(obverse.explain(model, texts[:1]))


def request(chance, folder):
    from obverse.serving.answering import reply  # the server's libraries are an extra
    from obverse.serving.messages import read_query

    def odd():
        return chance.choice([*VALUES, chance.choice(PIECES).decode(errors="replace")])

    model, X, _ = specimen(chance.choice(list(recipes())))
    if isinstance(X, pa.Table):
        query = {"rows": X.slice(chance.randrange(9), chance.choice([1, 3])).to_pylist()}
    elif isinstance(X, list):
        query = {"texts": X[: chance.choice([1, 5])]}
    else:
        query = {"rows": [dict.fromkeys(model.schema.names, chance.choice([1, "1:2"]))]}
    for row in query.get("rows", ()):
        row |= {chance.choice([*row, "other"]): odd() for _ in range(chance.randrange(3))}
    options = {"why": True, "towards": "bug", "probabilities": True, "interval": True, "top": 2}
    for name in chance.sample(list(options), chance.randrange(3)):
        query[name] = options[name] if chance.random() < 0.8 else odd()
    body = json.dumps(query, default=str).encode()
    asked = read_query(mutated(body, chance) if chance.random() < 0.5 else body)
    answered = json.loads(reply(model, asked, ReadOptions()).model_dump_json())
    assert len(answered["predictions"]) == len(asked)
    for one in answered["predictions"]:  # several labels have a probability each
        assert all(0 <= share <= 1 for share in np.ravel(one.get("probability", ())))


FORMATS = files.delimited, files.arff, files.libsvm, files.fasttext, files.json_records
CASES = {one.__name__: partial(files.file_of, one) for one in FORMATS}
CASES |= {one.__name__: one for one in (files.cells, tokenizer, model_file, request)}
