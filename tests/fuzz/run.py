"""Fuzzes one target with atheris: `python -m tests.fuzz.run configuration|requests [LIBFUZZER OPTIONS]`.

It needs `pip install -e '.[fuzz]'`. It stops after ten minutes, or at an input that raises, takes over 1 GiB or takes
over 20 s. That input and the corpus are kept in .cache/fuzz.
"""

import random
import sys
from importlib import import_module
from pathlib import Path

import atheris

from tests.fuzz.grafts import Grafts

if __name__ == "__main__":
    name, *options = sys.argv[1:]
    with atheris.instrument_imports(include=["rota_schemas", "rota_model", "rota_core"]):
        module = import_module(f"tests.fuzz.{name}")
        seeds = module.seeds()
        module.target(seeds[0])  # so that what is imported on first use is instrumented too
    corpus = Path(__file__).parents[2] / ".cache" / "fuzz" / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    limits = ["-max_total_time=600", "-rss_limit_mb=1024", "-timeout=20", f"-artifact_prefix={corpus}-"]
    grafts = Grafts(seeds)

    def mutate(data, longest, seed):
        return ((seed % 2 and grafts.mutate(data, random.Random(seed))) or atheris.Mutate(data, longest))[:longest]

    atheris.Setup([sys.argv[0], str(corpus), "-len_control=0", *limits, *options], module.target, custom_mutator=mutate)
    atheris.Fuzz()
