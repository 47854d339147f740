"""Checks for quarantined files. Unlike `stallscope verify`, it does not read the others."""

from collections.abc import Iterator

from stallscope_collector.errors import UserError
from stallscope_correlator.app.doctor.installation import Installation
from stallscope_correlator.app.doctor.result import CheckResult
from stallscope_correlator.incidents.alerts.wording import count
from stallscope_correlator.store import damage, inbox, manifest


def files(installation: Installation) -> Iterator[CheckResult]:
    data = installation.settings.data
    try:
        manifest.read(data)
    except (UserError, OSError) as error:
        yield CheckResult("problem", str(error), "Give doctor the correlator's --config or --data, as the same user.")
        return
    if quarantined := list((data / damage.FOLDER).glob("*")):
        fix = "Check the disk. The view `damaged_files` says what they held. Restore them, or delete them to end this."
        yield CheckResult("warning", f"{count(len(quarantined), 'file')} set aside in {data / damage.FOLDER}.", fix)
    else:
        yield CheckResult("ok", "None is set aside as damaged. `stallscope verify` reads them all.")
    for pending in sorted((data / inbox.FOLDER).glob(f"*{inbox.UNREADABLE}")):
        fix = "Run the command that left it again, as the correlator's user. Then delete the folder."
        yield CheckResult("warning", f"The records in {pending} could not be read.", fix)


CHECK = files
