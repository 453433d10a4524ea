"""Simulated visits with values that are easy to find, and a search for them."""

import hashlib
import json
import re
from datetime import datetime, timedelta

import numpy as np
import pyarrow.parquet as pq

KEY, OTHER_KEY = "the-tests-own-key-0123456789", "somebody-elses-key-0123456789"
REDACT = "Visit,user,TAGS,note,phone"
PHONE = 4915177700000
PLANTED = re.compile(f"zq[a-z]*secret|49151777[0-9]{{5}}|{KEY}".encode(), re.IGNORECASE)


def hash_of(text, key=KEY):
    """The hash as the manual states it."""
    key = hashlib.blake2b(key.encode()).digest()
    return "anon" + hashlib.blake2b(text.encode(), key=key, digest_size=8).hexdigest()


def visits(days=45, daily=120):
    """One user buys. Five days before the end, a new one takes over."""
    rng, rows = np.random.default_rng(0), []
    for row in range(days * daily):
        user = int(rng.integers(4)) if row < (days - 5) * daily or row % 3 == 0 else 9
        rows.append(
            {
                "time": str(datetime(2024, 1, 1) + timedelta(days=row / daily))[:19],
                "visit": f"zqvisitsecret{row}",
                "user": {"Email": f"zqmailsecret{user}@example.org"},
                "tags": [f"zqtagsecret{user}", f"zqothersecret{user}"],
                "note": f"please call zqnamesecret{user} about the order that was late again",
                "phone": PHONE + user,
                "page": "ab"[int(rng.integers(2))],
                "risk": round(float(rng.random()), 3),
                "bought": int(rng.random() < (0.9 if user == 0 else 0.1)),
            }
        )
    return rows


def write(rows, path):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def contents(folder):
    """All the bytes, and Parquet's values too. Nothing else that is written is compressed."""
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        decoded = str(pq.read_table(path).to_pydict()) if path.suffix == ".parquet" else ""
        yield path.name, path.read_bytes() + decoded.encode()


def leaks(folder, printed=""):
    found = [*contents(folder), ("printed", printed.encode())]
    return {name for name, data in found if PLANTED.search(data) or _has_phone(data)}


def _has_phone(data):
    return any(np.array(PHONE, kind).tobytes() in data for kind in (np.int64, np.float64))
