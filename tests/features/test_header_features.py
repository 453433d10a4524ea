"""The C header reads values as the encoder does."""

import shutil
import subprocess

import numpy as np
import pytest

import eddyline as ed
from eddyline.codegen import literals

MAIN = """
#include <stdio.h>
#include "model.h"
int main(void) {
    double scores[MODEL_OUTPUTS];
    %s
    return 0;
}
"""


@pytest.mark.skipif(not shutil.which("gcc"), reason="there is no gcc")
def test_spellings_further_scales_vectors_and_new_roles_agree_with_python(tmp_path):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(6000, 4)).round(2)
    later = np.arange(len(z)) >= 4200
    rows = {
        "city": rng.choice(["Århus", "Lyon", None], len(z)),
        "member": z[:, 0] > 0,
        "plan_code": rng.choice([10, 20], len(z)),
        "price": (50 + 10 * z[:, 1]) * np.where(later, 100, 1),
        "level": np.where(later, z[:, 2].astype(str), "off"),
        "taste": z[:, 2:].tolist(),
        "y": z.sum(axis=1) > 0,
    }
    model = ed.Model("y", budget="64KB").partial_fit(rows)
    assert model.pipeline.encoder.field("price").renewals and model.roles["level"] == "number"
    events = [
        {"city": "ÅRHUS", "member": "YES", "plan_code": "10.0", "price": 47.3, "level": 0.5},
        {"city": "n/a", "member": "0", "plan_code": "NA", "price": 5200.0, "taste": [0.5, -1.0]},
        {"city": "lyon ", "member": "?", "price": float(np.float32(0.1)), "level": -3e9},
    ]
    exported = ed.export(model)
    members = {field["column"]: field["field"] for field in exported.to_dict()["fields"]}
    spell = {str: literals.text, float: repr, list: lambda v: f"(float[]){{{str(v)[1:-1]}}}"}
    blocks = [
        "{ model_event event = model_blank();"
        + "".join(f"event.{members[n]} = {spell[type(v)](v)};" for n, v in event.items())
        + 'model_predict(&event, scores); printf("%.17g ", scores[1]); }'
        for event in events
    ]
    (tmp_path / "model.h").write_text(exported.header)
    (tmp_path / "main.c").write_text(MAIN % "\n".join(blocks))
    strict = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-Wconversion", "-Wshadow"]
    subprocess.run(["gcc", *strict, "main.c", "-o", "main", "-lm"], cwd=tmp_path, check=True)
    printed = subprocess.run(tmp_path / "main", capture_output=True, check=True).stdout
    found = np.array(printed.split(), float)
    np.testing.assert_allclose(found, model.predict_proba(events)[:, 1], atol=1e-5)
