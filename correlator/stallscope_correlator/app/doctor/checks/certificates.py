"""Checks the expiry of every certificate that the configuration names."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
from cryptography import x509

from stallscope_correlator.app.doctor.installation import Installation
from stallscope_correlator.app.doctor.result import CheckResult, UncheckedError
from stallscope_correlator.incidents.alerts.wording import clock

NOTICE_S = 30 * 86_400
FIX = "Put a new one in its place, as docs/security.md says."


def certificates(installation: Installation) -> Iterator[CheckResult]:
    served = {installation.port.certificate: False} if installation.port.certificate else {}
    if not (paths := served | dict(_named_in(installation.settings))):
        raise UncheckedError("None is configured.")
    for path, is_trust in paths.items():
        try:
            chain = x509.load_pem_x509_certificates(path.read_bytes())
        except OSError as error:
            yield CheckResult("problem", f"{path}: {error.strerror}.", "Let the correlator's user read it.")
        except ValueError:
            yield CheckResult("problem", f"{path} holds no certificate in PEM.", FIX)
        else:
            # A chain expires with its earliest certificate. A bundle of authorities often keeps some that have expired.
            ends = (max if is_trust else min)(each.not_valid_after_utc.timestamp() for each in chain)
            yield _finding(path, ends, installation.now)


def _finding(path: Path, ends: float, now: int) -> CheckResult:
    if ends <= now:
        return CheckResult("problem", f"{path} expired at {clock(ends)}.", FIX)
    if ends <= now + NOTICE_S:
        return CheckResult("warning", f"{path} expires at {clock(ends)}.", FIX)
    return CheckResult("ok", f"{path} holds until {clock(ends)}.")


def _named_in(value: object, key: str = "") -> Iterator[tuple[Path, bool]]:
    match value:
        case Path() if key.endswith(("certificate", "cert_file", "ca_file")):
            yield value, key.endswith("ca_file")
        case tuple():
            for each in value:
                yield from _named_in(each, key)
        case msgspec.Struct():
            for name, each in msgspec.structs.asdict(value).items():
                yield from _named_in(each, name)


CHECK = certificates
