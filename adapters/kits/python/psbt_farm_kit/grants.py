"""The grants file, and the check that a request stays inside its grant."""

import json
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from .commitment import NoCommitment, commitment_of
from .errors import Refusal, describe_error
from .payloads import Payload, decode_base64

_SCHEMA = "psbt-farm.fixtures/1"


class Key(NamedTuple):
    """An untweaked public test key."""

    secret: bytes
    public_key: bytes
    wif: str


class Grant(NamedTuple):
    commitment: str
    keys: list[Key]
    descriptors: list[str]
    master_key: str | None
    """An extended private key in place of `keys`, for an adapter with `master-key-v1`."""


def _read_grant(entry: Mapping[str, Any]) -> Grant:
    keys = [
        Key(bytes.fromhex(key["secret"]), bytes.fromhex(key["publicKey"]), key["wif"])
        for key in entry["keys"]
    ]
    return Grant(entry["commitment"], keys, entry["descriptors"], entry.get("masterKey"))


def load_grants() -> dict[str, Grant]:
    path = os.environ.get("PSBT_FARM_FIXTURES")
    if not path:
        return {}
    try:
        with open(path, encoding="utf-8") as file:
            document = json.load(file)
        if document["schema"] != _SCHEMA:
            raise ValueError(f"the schema is not {_SCHEMA}")
        return {name: _read_grant(entry) for name, entry in document["fixtures"].items()}
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise SystemExit(f"cannot use the grants file {path}: {describe_error(error)}") from error


def authorize(grants: Mapping[str, Grant], payload: Payload) -> Grant:
    if payload["network"] != "regtest":
        raise Refusal("policy.network_not_allowed", "only regtest is allowed")
    fixture_id = payload["fixtureId"]
    grant = grants.get(fixture_id)
    if grant is None:
        raise Refusal("policy.fixture_not_allowed", f"no grant is named {fixture_id!r}")
    mismatch = "policy.fixture_commitment_mismatch"
    try:
        commitment = commitment_of(decode_base64(payload["psbt"]))
    except NoCommitment as error:
        raise Refusal(mismatch, f"no commitment can be computed: {error}") from error
    if commitment != grant.commitment:
        raise Refusal(mismatch, f"the transaction is not the one granted as {fixture_id!r}")
    return grant
